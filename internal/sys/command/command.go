// Package command runs other programs, with errors that say what they printed. What goes into an error or a log
// is masked with the context's secrets.
package command

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// Command is a program to run. Its arguments never pass through a shell.
type Command struct {
	Args []string
	Dir  string
	// Env is added to this process's environment.
	Env   []string
	Stdin io.Reader
	// Script is set for a user's own command, which may start others. They all end when it is stopped, and when this
	// process is killed. It has no terminal.
	Script bool
	// StopWith is the signal that asks it to end, if that is not SIGTERM.
	StopWith os.Signal
}

// stopGrace is how long a program gets between SIGTERM and SIGKILL.
const stopGrace = 3 * time.Second

// New returns a command that runs in the current folder.
func New(args ...string) Command {
	return Command{Args: args}
}

// Output returns what the program prints on standard output, trimmed. The error holds its standard error.
func (c Command) Output(ctx context.Context) (string, error) {
	output, err := c.Bytes(ctx)
	return string(bytes.TrimSpace(output)), err
}

// Bytes is Output without the trimming.
func (c Command) Bytes(ctx context.Context) ([]byte, error) {
	var stdout bytes.Buffer
	err := c.Into(ctx, &stdout)
	return stdout.Bytes(), err
}

// Into sends the program's standard output to a writer. The error holds its standard error.
func (c Command) Into(ctx context.Context, stdout io.Writer) error {
	var stderr bytes.Buffer
	err := c.run(ctx, stdout, &stderr)
	if err != nil && stderr.Len() > 0 {
		err = errors.Errorf("%v: %s", err, redact.From(ctx).Hide(strings.TrimSpace(stderr.String())))
	}
	return err
}

// Stream sends all that the program prints to log, in whole lines.
func (c Command) Stream(ctx context.Context, log io.Writer) error {
	masked := &redact.Writer{Secrets: redact.From(ctx), To: log}
	err := c.run(ctx, masked, masked)
	return cmp.Or(err, masked.Flush())
}

func (c Command) run(ctx context.Context, stdout, stderr io.Writer) error {
	if c.Script {
		c = c.withHiddenScript()
	}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, c.Stdin, stdout, stderr
	cmd.Env = append(cmd.Environ(), c.Env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(cmp.Or[os.Signal](c.StopWith, syscall.SIGTERM)) }
	cmd.WaitDelay = stopGrace

	run := cmd.Run
	if c.Script {
		run = func() error { return runInGroup(ctx, cmd) }
	}
	err := run()

	switch {
	case errors.Is(err, exec.ErrNotFound):
		return errors.Errorf("%s is not on the PATH; install it", c.Args[0])
	case errors.Is(err, exec.ErrWaitDelay):
		return nil // It succeeded, and left a process of its own running.
	case errors.Is(err, os.ErrNotExist):
		return err
	}
	return errors.Wrapf(err, "%s failed", c.name(ctx))
}

// name returns the program with its first argument. That of a user's own command may be a credential.
func (c Command) name(ctx context.Context) string {
	switch {
	case len(c.Args) == 1:
		return c.Args[0]
	case c.Script:
		return c.Args[0] + " " + redact.From(ctx).HideArgs(c.Args[1:2])[0]
	}
	return c.Args[0] + " " + c.Args[1]
}
