package redact

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// colour matches the codes that only colour text, as many loggers print them.
var colour = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })

// Controls returns a text that cannot steer a terminal. Colours are dropped, and other control codes are spelt out as
// \uXXXX. That is also how JSON spells them, so a JSON text keeps its meaning.
func Controls(text string) string {
	if !strings.ContainsFunc(text, isControl) && utf8.ValidString(text) {
		return text
	}

	var safe strings.Builder
	for _, r := range colour().ReplaceAllString(strings.ReplaceAll(text, "\r\n", "\n"), "") {
		if isControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// isControl reports whether a character moves the cursor or reorders text, other than a line's end and a tab.
func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// TextWriter passes each write through Controls. It is safe for concurrent use.
type TextWriter struct {
	To io.Writer
	// OnWait, if it is set, is told what the command waits for.
	OnWait func(line string)

	mu sync.Mutex
}

// NoteWait makes the writer a progress.WaitLog.
func (w *TextWriter) NoteWait(line string) {
	if w.OnWait != nil {
		w.OnWait(Controls(line))
	}
}

func (w *TextWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := io.WriteString(w.To, Controls(string(data)))
	return len(data), err
}
