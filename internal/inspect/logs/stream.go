package logs

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// lines gives a log's lines, each with its time first. It returns false when there is none for now.
type lines interface {
	Line() (string, bool)
	Close()
}

// together is the longest time between the lines that a controller prints at once, such as an error and its stack.
const together = 50 * time.Millisecond

// source joins one log's lines into entries.
type source struct {
	provider string
	lines    lines
	// text is the entry that is being read, and at is the time of its first line.
	text strings.Builder
	at   time.Time
	// since is the time before which lines are passed over.
	since time.Time
	// next is an entry that is whole, and waits for its turn.
	next *Entry
}

// fill reads the next entry, unless one is waiting or there is none for now.
func (s *source) fill() {
	for s.next == nil {
		line, found := s.lines.Line()
		if !found {
			s.finish()
			return
		}

		stamp, text, _ := strings.Cut(line, " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		if err != nil {
			at, text = s.at, line
		}
		if at.Before(s.since) {
			continue
		}
		if s.text.Len() == 0 || !s.goesOnWith(text, at) {
			s.finish()
			s.at = at
		}
		s.text.WriteString(text)
		s.text.WriteByte('\n')
	}
}

// goesOnWith reports whether a line is part of the entry before it.
func (s *source) goesOnWith(line string, at time.Time) bool {
	switch sofar := s.text.String(); {
	case len(sofar) > maxLength:
		return false
	case strings.HasPrefix(line, "\t") || strings.HasPrefix(line, " "):
		return true
	default:
		// A stack names its functions with no indent.
		first, _, _ := strings.Cut(sofar, "\n")
		return !isHeaded(line) && at.Sub(s.at) < together && parse(first).Level == Error
	}
}

// finish makes an entry of the lines that were read.
func (s *source) finish() {
	if s.text.Len() > 0 {
		entry := parse(strings.TrimSuffix(s.text.String(), "\n"))
		entry.At, entry.Provider, s.next = s.at, s.provider, &entry
		s.text.Reset()
	}
}

// Stream reads the logs of several controllers as one. It holds one entry of each in memory.
type Stream struct{ sources []*source }

// AddStored adds what a provider's controller has printed on the host.
func (s *Stream) AddStored(l loop.Loop, provider string) {
	s.sources = append(s.sources, &source{provider: provider, lines: files.OpenLog(l.ControllerLog(provider))})
}

// Entries yields the entries that the stream has not given yet, the oldest first.
func (s *Stream) Entries(ctx context.Context) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, each := range s.sources {
			each.fill()
		}
		for ctx.Err() == nil {
			var oldest *source
			for _, each := range s.sources {
				if each.next == nil {
					continue
				}
				if oldest == nil || each.next.At.Before(oldest.next.At) {
					oldest = each
				}
			}
			if oldest == nil {
				return
			}

			entry := oldest.next
			oldest.next = nil
			oldest.fill()
			if !yield(entry) {
				return
			}
		}
	}
}

// Close closes all logs.
func (s *Stream) Close() {
	for _, each := range s.sources {
		each.lines.Close()
	}
}

// SkipTo has the stream pass over the lines before a time, without parsing them.
func (s *Stream) SkipTo(since time.Time) {
	for _, each := range s.sources {
		each.since = since
	}
}
