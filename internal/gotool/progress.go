package gotool

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

const reportEvery = 15 * time.Second

// WithProgress runs a go command, and says every so often how far it is. It counts the lines in which `go build -v`
// names a package or a download, and sends all else that the command prints to output.
func WithProgress(ctx context.Context, cmd command.Command, what string, log, output io.Writer) error {
	counts := &progress{others: output}
	done := make(chan error, 1)
	go func() { done <- cmd.Stream(ctx, counts) }()
	for started, tick := time.Now(), time.Tick(reportEvery); ; {
		select {
		case err := <-done:
			_, _ = output.Write(counts.unfinished)
			return err
		case <-tick:
			fmt.Fprintf(log, "Still building %s after %s: %s.\n", what, time.Since(started).Round(time.Second), counts)
		}
	}
}

// progress counts what the go command reports.
type progress struct {
	others io.Writer

	mu                   sync.Mutex
	unfinished           []byte
	downloaded, compiled int
}

var packagePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.~+/-]+$`) })

func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unfinished = append(p.unfinished, data...)
	for {
		line, rest, complete := bytes.Cut(p.unfinished, []byte("\n"))
		switch {
		case !complete:
			return len(data), nil
		case bytes.HasPrefix(line, []byte("go: downloading ")):
			p.downloaded++
		case packagePath().Match(line):
			p.compiled++
		default:
			fmt.Fprintf(p.others, "%s\n", line)
		}
		p.unfinished = rest
	}
}

func (p *progress) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return fmt.Sprintf("%d modules downloaded, %d packages compiled", p.downloaded, p.compiled)
}
