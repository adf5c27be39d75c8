package progress

import (
	"fmt"
	"io"
	"strings"
)

// WaitLog is a log that keeps track of what its command waits for.
type WaitLog interface{ NoteWait(line string) }

// SayWait prints what a command waits for. A WaitLog learns of it apart from the text, since another program's output
// in the same log may look alike.
func SayWait(log io.Writer, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	fmt.Fprintln(log, text)
	if waits, isWaitLog := log.(WaitLog); isWaitLog {
		line, _, _ := strings.Cut(text, "\n")
		waits.NoteWait(line)
	}
}
