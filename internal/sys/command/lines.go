package command

import (
	"bytes"
	"strings"
)

// maxUnfinished is how much of the end of a very long line a LineWriter keeps.
const maxUnfinished = 64 << 10

// LineWriter splits a program's output into lines. It is not safe for concurrent use.
type LineWriter struct {
	// Take is called with each line, without its end.
	Take func(line string)

	unfinished []byte
}

func (w *LineWriter) Write(data []byte) (int, error) {
	w.unfinished = append(w.unfinished, data...)
	end := bytes.LastIndexByte(w.unfinished, '\n') + 1
	for line := range bytes.Lines(w.unfinished[:end]) {
		w.Take(strings.TrimRight(string(line), "\r\n"))
	}
	w.unfinished = w.unfinished[max(end, len(w.unfinished)-maxUnfinished):]
	return len(data), nil
}

// Unfinished returns what has been written since the last line's end.
func (w *LineWriter) Unfinished() string { return string(w.unfinished) }
