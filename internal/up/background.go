package up

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// Background is an `up` that this process has started, in a session of its own.
type Background struct {
	loop    loop.Loop
	cmd     *exec.Cmd
	process loop.Process
	ended   chan struct{}
}

// Start runs `up` in the background, with a call's flags and more arguments. Its own words go to the call's log for as
// long as this process lives.
func Start(c *session.Call, more ...string) (*Background, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}

	args := []string{
		"up", "--in-background",
		"--cluster=" + c.Flags.Cluster, "--kube-context=" + c.Flags.KubeContext, "--tilt-settings-file=" + c.Flags.SettingsFile,
	}
	b := &Background{loop: c.Loop, cmd: exec.Command(binary, append(args, more...)...), ended: make(chan struct{})}
	b.cmd.Dir, b.cmd.Stderr, b.cmd.SysProcAttr = string(c.Loop.Dir), c.Log, &syscall.SysProcAttr{Setsid: true}
	if err := b.cmd.Start(); err != nil {
		return nil, err
	}
	b.process = loop.ProcessOf(b.cmd.Process.Pid)

	go func() {
		defer close(b.ended)
		_ = b.cmd.Wait() // It has said what went wrong.
	}()
	return b, nil
}

// errEnded follows the error that the `up` itself has printed.
var errEnded = errors.New("the loop has ended before it was ready")

// Wait waits until the loop is ready, or something in it has failed. It fails if the `up` or the context ends first, and then
// returns the last report too.
func (b *Background) Wait(ctx context.Context, log io.Writer) (status.Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		<-b.ended
		cancel(errEnded)
	}()

	// Until it has begun, what there is to look at is another's loop, or none.
	hasBegun := func(context.Context) (bool, error) { return b.loop.Record().Up.Is(b.process), nil }
	if wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, hasBegun) != nil {
		return status.Report{State: loop.Starting, Providers: []status.Provider{}}, context.Cause(ctx)
	}
	return status.NewObserver(b.loop).Wait(ctx, log, status.Report.IsDecided)
}

// WasRefused reports whether the `up` has ended because the folder has another loop.
func (b *Background) WasRefused() bool {
	owner := b.loop.Record().Owner()
	return !owner.Is(b.process) && owner.Alive()
}

// Stop ends the loop, and waits until it has cleaned up.
func (b *Background) Stop() {
	_ = b.cmd.Process.Signal(syscall.SIGTERM) // It may have ended by now.
	<-b.ended
}

// StopOnceUnused is Stop after the other users of the loop are done with it, or the context has ended.
func (b *Background) StopOnceUnused(ctx context.Context) {
	if !b.WasRefused() {
		if release, err := b.loop.AwaitUnused(ctx); err == nil {
			defer release()
		}
	}
	b.Stop()
}

// EndWithThisProcess sees to it that the loop ends if this process is killed. release calls that off.
func (b *Background) EndWithThisProcess() (release func()) {
	return command.EndWithThisProcess(b.cmd.Process.Pid)
}
