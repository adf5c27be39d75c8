package logs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// maxLength bounds the lines that are joined into one entry.
const maxLength = redact.MaxLine

// stored is a controller's log on disk. Each line starts with the time of its arrival, as a pod's does.
type stored struct {
	*redact.Writer
	file io.Closer
}

// Store returns a writer that masks a controller's output, adds it to its stored log, and shows it in the user's log.
// A full disk must not end the controller, so it only gives a warning there, once.
func Store(path string, secrets *redact.Secrets, shown io.Writer) io.WriteCloser {
	file := files.AppendLog(path)
	both := io.MultiWriter(&stamper{to: file, warnings: shown}, shown)
	return stored{&redact.Writer{Secrets: secrets, To: both, HideLine: maskLine}, file}
}

func (s stored) Close() error {
	return errors.Join(s.Flush(), s.file.Close())
}

// stamper takes whole lines, and puts the time before each.
type stamper struct {
	to, warnings io.Writer
	isFailing    bool
}

func (s *stamper) Write(data []byte) (int, error) {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for line := range bytes.Lines(data) {
		_, err := fmt.Fprintf(s.to, "%s %s", now, line)
		if err != nil && !s.isFailing {
			fmt.Fprintf(s.warnings, "Warning: `logs` and `why` will lack lines, because: %v\n", err)
		}
		s.isFailing = err != nil
	}
	return len(data), nil
}
