// Package logs keeps what controllers print, and reads it back as one stream of entries.
package logs

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/logfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// maxLength bounds a line, and the lines that are joined into one entry.
const maxLength = 256 << 10

// stored is a controller's log on disk. Each line starts with the time of its arrival, as a pod's does.
type stored struct {
	*redact.Writer
	file io.Closer
}

// Store returns a writer that adds to a controller's log, with the secrets masked. A full disk must not end the
// controller, so the writer never fails, and only warns once.
func Store(path string, secrets *redact.Secrets, warnings io.Writer) io.WriteCloser {
	file := logfile.Append(path)
	return stored{&redact.Writer{Secrets: secrets, To: &stamper{to: file, warnings: warnings}}, file}
}

func (s stored) Close() error {
	_ = s.Flush() // A stamper does not fail.
	return s.file.Close()
}

// stamper puts the time before each line.
type stamper struct {
	to, warnings io.Writer
	isFailing    bool
}

func (s *stamper) Write(data []byte) (int, error) {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for line := range bytes.Lines(data) {
		line = bytes.TrimRight(line, "\r\n")
		_, err := fmt.Fprintf(s.to, "%s %s\n", now, line[:min(len(line), maxLength)])
		if err != nil && !s.isFailing {
			fmt.Fprintf(s.warnings, "Warning: `logs` and `why` will lack lines, because: %v\n", err)
		}
		s.isFailing = err != nil
	}
	return len(data), nil
}
