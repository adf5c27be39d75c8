package up

import (
	"context"
	"fmt"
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
const signalGrace = time.Second

// runTilt runs `tilt up` until it ends or the context does.
func (u *Up) runTilt(ctx context.Context, binary, kubeContext, kubeconfig string) error {
	cmd, server, err := u.tiltCommand(ctx, binary, kubeContext, kubeconfig)
	if err != nil {
		return err
	}

	// Tilt's first load waits for this update, and so finds the record whole.
	if err := u.Loop.Update(ctx, func(record *loop.Record) error {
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
	if err = cmd.Wait(); err == nil || ctx.Err() != nil {
		return nil
	}
	if u.TiltLog != nil {
		return errors.Errorf("Tilt failed: %v; see the end of %s", err, u.Loop.LogFile())
	}
	return errors.Wrap(err, "Tilt failed")
}

// tiltCommand returns the command that runs Tilt, and where that will listen.
func (u *Up) tiltCommand(ctx context.Context, binary, kubeContext, kubeconfig string) (*exec.Cmd, loop.Tilt, error) {
	server := loop.NewTilt(u.TiltArgs)
	tiltfile, err := u.tiltfile(binary)
	if err == nil && server.Port < 0 {
		server.Port, err = u.Loop.Reserve(ctx, loop.PortRequest{For: "tilt", First: loop.DefaultTiltPort, Count: 100})
	}
	if err != nil {
		return nil, server, err
	}

	// The user's flags come last, so they win.
	args := slices.Concat([]string{"up", "--stream", "--file=" + tiltfile, "--context=" + kubeContext}, u.TiltArgs)
	cmd := exec.Command("tilt", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = string(u.Loop.Dir), os.Stdin, os.Stdout, os.Stderr
	if u.TiltLog != nil {
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = u.TiltLog, u.TiltLog, time.Second
	}
	if kubeContext == plan.EmbeddedContext {
		cmd.Stdout, cmd.WaitDelay = withoutDockerNotice(cmd.Stdout), time.Second
	}

	cmd.Env = append(cmd.Environ(), "TILT_PREPARE="+binary, fmt.Sprint("TILT_PORT=", server.Port))
	if file := u.Options.Choices.SettingsFile; file != "" {
		cmd.Env = append(cmd.Env, "TILT_SETTINGS_FILE="+file)
	}
	if kubeconfig != "" {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
	}
	return cmd, server, nil
}

// tiltfile returns the repo's Tiltfile if that loads ours, and otherwise writes one.
func (u *Up) tiltfile(binary string) (string, error) {
	dir := string(u.Loop.Dir)
	own := filepath.Join(dir, "Tiltfile")
	if data, err := os.ReadFile(own); err == nil && tilt.LoadsOurs(data) {
		return own, nil
	}
	path := u.Loop.Tiltfile()
	return path, files.Write(path, []byte(tilt.Loader{Binary: binary, Dir: dir}.Tiltfile()), files.Public)
}
