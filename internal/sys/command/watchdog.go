package command

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// EndWithThisProcess sees to it that a process, or a group for a negative ID, gets SIGTERM if this process is killed.
// release calls that off. A shell waits on a pipe for it, since macOS has no parent-death signal.
func EndWithThisProcess(pid int) (release func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r released || kill -s TERM -- "$0"`, strconv.Itoa(pid))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		fmt.Fprintln(input)
		_ = cmd.Wait()
	}
}

// UntilParentEnds returns a context that also ends when the process that started this one does.
func UntilParentEnds(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	parent := os.Getppid()
	go func() {
		defer cancel()
		for ctx.Err() == nil && os.Getppid() == parent {
			time.Sleep(200 * time.Millisecond)
		}
	}()
	return ctx, cancel
}
