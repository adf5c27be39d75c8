package live

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// signalGrace is how long Tilt gets to act on a Ctrl-C of its own. It takes a second signal for an order to leave its
// children behind.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/cli/cli.go#L137
const signalGrace = time.Second

// Launch says how to start `tilt up` for a loop.
type Launch struct {
	Loop loop.Loop
	// Binary is the program that Tilt's resources run, and SettingsFile is the one that they read, or "".
	Binary, SettingsFile string
	// KubeContext is in Kubeconfig, or for "" in the user's own.
	KubeContext, Kubeconfig string
	// Args are added to `tilt up`.
	Args []string
	// Log takes Tilt's output. If it is nil, Tilt has the terminal.
	Log io.Writer
}

// Run runs Tilt until it ends or the context does.
func (l Launch) Run(ctx context.Context) error {
	cmd, server, err := l.command(ctx)
	if err != nil {
		return err
	}

	// Tilt's first load waits for this update, and so finds the record whole.
	if err := l.Loop.Update(ctx, func(record *loop.Record) error {
		if err := cmd.Start(); err != nil {
			return err
		}
		server.Process = loop.ProcessOf(cmd.Process.Pid)
		record.Tilt, record.Phase = server, ""
		return nil
	}); err != nil && cmd.Process == nil {
		return err
	}

	defer context.AfterFunc(ctx, func() {
		if command.Signal(ctx) != syscall.SIGTERM {
			time.Sleep(signalGrace)
		}
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended by now.
	})()
	err = cmd.Wait()
	if err == nil || ctx.Err() != nil {
		return nil
	}
	if l.Log != nil {
		return errors.Errorf("Tilt failed: %v; see the end of %s", err, l.Loop.LogFile())
	}
	return errors.Wrap(err, "Tilt failed")
}

// command returns the command that runs Tilt, and where that will listen.
func (l Launch) command(ctx context.Context) (*exec.Cmd, loop.Tilt, error) {
	server := loop.NewTilt(l.Args)
	tiltfile, err := l.tiltfile()
	if err == nil && server.Port < 0 {
		server.Port, err = l.Loop.Reserve(ctx, loop.PortRequest{For: "tilt", First: loop.DefaultTiltPort, Count: 100})
	}
	if err != nil {
		return nil, server, err
	}

	// The user's flags come last, so they win.
	args := slices.Concat([]string{"up", "--stream", "--file=" + tiltfile, "--context=" + l.KubeContext}, l.Args)
	cmd := exec.Command("tilt", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = string(l.Loop.Dir), os.Stdin, os.Stdout, os.Stderr
	if l.Log != nil {
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = l.Log, l.Log, time.Second
	}
	if l.KubeContext == plan.EmbeddedContext {
		cmd.Stdout, cmd.WaitDelay = withoutDockerNotice(cmd.Stdout), time.Second
	}

	cmd.Env = append(cmd.Environ(), "TILT_PREPARE="+l.Binary, fmt.Sprint("TILT_PORT=", server.Port))
	if l.SettingsFile != "" {
		cmd.Env = append(cmd.Env, "TILT_SETTINGS_FILE="+l.SettingsFile)
	}
	if l.Kubeconfig != "" {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+l.Kubeconfig)
	}
	return cmd, server, nil
}

// tiltfile returns the repo's Tiltfile if that loads ours, and otherwise writes one.
func (l Launch) tiltfile() (string, error) {
	dir := string(l.Loop.Dir)
	own := filepath.Join(dir, "Tiltfile")
	if data, err := os.ReadFile(own); err == nil && tilt.LoadsOurs(data) {
		return own, nil
	}
	path := l.Loop.Tiltfile()
	return path, files.Write(path, []byte(tilt.Loader{Binary: l.Binary, Dir: dir}.Tiltfile()), files.Public)
}
