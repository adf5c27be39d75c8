package command

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"
)

// InForeground runs a command with this process's terminal, and returns its exit code as a shell would. The signal
// that ends the context is passed on, and the command then gets as long as it needs.
func InForeground(ctx context.Context, args, env []string) (code int, err error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(cmd.Environ(), env...)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer EndWithThisProcess(cmd.Process.Pid)()

	// Ctrl-C at the terminal reaches the command by itself, and test runners skip their cleanup at a second one.
	defer context.AfterFunc(ctx, func() {
		if received := Signal(ctx); received != os.Interrupt || !hasTerminal() {
			_ = cmd.Process.Signal(received) // It may have ended by now.
		}
	})()

	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// hasTerminal reports whether this process is in the group that a terminal sends Ctrl-C to.
func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
