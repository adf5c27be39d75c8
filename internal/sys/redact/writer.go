package redact

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// MaxLine is the length at which a Writer breaks a line, so that one that never ends takes bounded memory.
const MaxLine = 256 << 10

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Writer masks a program's output on its way to another writer, which gets whole lines. It holds back an unfinished
// line, since that may end in half a secret.
type Writer struct {
	Secrets *Secrets
	To      io.Writer
	// HideLine masks a line that has a structure to keep. By default all of a line is free text.
	HideLine func(masker *Masker, line string) string

	mu      sync.Mutex
	pending []byte
}

func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	masker := w.Secrets.Masker()

	// A carriage return ends each state of a progress bar. One at the very end may be the first half of \r\n.
	whole := 0
	if last := bytes.LastIndexAny(bytes.TrimSuffix(data, []byte("\r")), "\r\n"); last >= 0 {
		whole = len(w.pending) + last + 1
	}
	w.pending = append(w.pending, data...)
	err := w.emit(masker, whole)

	for err == nil && len(w.pending) > MaxLine+masker.longest {
		err = w.emit(masker, breakPoint(masker, string(w.pending[:MaxLine+masker.longest])))
	}
	return len(data), err
}

// breakPoint returns MaxLine, or the end of the secret that stands there.
func breakPoint(masker *Masker, line string) int {
	for _, secret := range masker.find(line) {
		if secret.start < MaxLine && MaxLine < secret.end {
			return secret.end
		}
	}
	return MaxLine
}

// Flush writes an unfinished last line.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.emit(w.Secrets.Masker(), len(w.pending))
}

// emit passes on the first bytes that are pending, and ends their last line if it has no end.
func (w *Writer) emit(masker *Masker, length int) error {
	if length == 0 {
		return nil
	}
	text := lineEnds.Replace(string(w.pending[:length]))
	w.pending = w.pending[length:]

	hide := w.HideLine
	if hide == nil {
		hide = (*Masker).Hide
	}
	var hidden strings.Builder
	for line := range strings.Lines(text) {
		hidden.WriteString(hide(masker, strings.TrimSuffix(line, "\n")))
		hidden.WriteByte('\n')
	}
	_, err := io.WriteString(w.To, hidden.String())
	return err
}
