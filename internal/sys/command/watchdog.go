package command

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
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
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It may have ended.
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

// IfKilled sees to it that a command runs if this process ends before it has called release.
func IfKilled(args ...string) (release func()) { return supervisor.StartWatchdog(args...).CallOff }

// UntilParentEnds returns a context that also ends when the process that started this one does.
func UntilParentEnds(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	parent := os.Getppid()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if os.Getppid() != parent {
			cancel()
		}
	}, 200*time.Millisecond)
	return ctx, cancel
}
