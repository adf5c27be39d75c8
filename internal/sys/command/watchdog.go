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

// runInGroup runs a command in a session of its own, all of which ends with the context or with this process.
func runInGroup(ctx context.Context, cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	defer EndWithThisProcess(-cmd.Process.Pid)()
	err := cmd.Wait()
	if ctx.Err() != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	return err
}

// EndWithThisProcess sees to it that a process gets SIGTERM if this process is killed. A group, whose ID is negative,
// then also gets SIGKILL. release calls that off.
func EndWithThisProcess(pid int) (release func()) {
	script := `kill -s TERM -- "$0"`
	if pid < 0 {
		script += fmt.Sprintf(` && sleep %.0f && kill -s KILL -- "$0"`, stopGrace.Seconds())
	}
	return IfKilled("/bin/sh", "-c", script, strconv.Itoa(pid))
}

// IfKilled sees to it that a command runs if this process ends before it has called release. A shell waits on a pipe
// for that, since macOS has no parent-death signal.
func IfKilled(args ...string) (release func()) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", `read -r released || exec "$@"`, "watchdog"}, args...)...)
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
