package up

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const (
	firstTiltPort = 10350
	// signalGrace is how long Tilt gets to act on a Ctrl-C of its own. It takes a second signal for an order to
	// leave its children behind.
	signalGrace = time.Second
	// stopTimeout bounds the wait for a controller to end.
	stopTimeout = 20 * time.Second
)

// runTilt runs `tilt up` until it ends or the context does, and then waits for the controllers on the host.
func (u *Up) runTilt(ctx context.Context, result *plan.Plan, target target) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	dir := workdir.Dir(result.Dir)
	tiltfile, err := tiltfileFor(dir, binary)
	if err != nil {
		return err
	}
	// The user's flags come last, so they win.
	args := slices.Concat([]string{"up", "--stream", "--file=" + tiltfile, "--context=" + target.context}, u.TiltArgs)
	cmd := exec.Command("tilt", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = result.Dir, os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(cmd.Environ(), "TILT_PREPARE="+binary)
	if file := u.Options.Choices.SettingsFile; file != "" {
		cmd.Env = append(cmd.Env, "TILT_SETTINGS_FILE="+file)
	}
	if target.kubeconfig != "" {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+target.kubeconfig)
	}
	if os.Getenv("TILT_PORT") == "" {
		cmd.Env = append(cmd.Env, fmt.Sprint("TILT_PORT=", ports.Free(firstTiltPort, 100, "", nil)))
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer command.EndWithThisProcess(cmd.Process.Pid)()
	defer context.AfterFunc(ctx, func() {
		time.Sleep(signalGrace)
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended by now.
	})()
	err = cmd.Wait()
	if ctx.Err() != nil {
		err = nil
	}
	return stderrors.Join(errors.Wrap(err, "Tilt failed"), u.waitForProviders(ctx, result))
}

// waitForProviders waits until no build and no controller is left, since Tilt does not wait for them.
func (u *Up) waitForProviders(ctx context.Context, result *plan.Plan) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	dir := workdir.Dir(result.Dir)
	for _, name := range result.ProviderNames() {
		for _, lock := range []string{dir.RunLock(name), dir.BuildLock(name)} {
			unlock, err := files.Lock(ctx, lock, name+" to end")
			if err != nil {
				return errors.Wrapf(err, "%s has not ended", name)
			}
			unlock()
		}
	}
	return nil
}

// tiltfileFor returns the repo's Tiltfile if that loads ours, and otherwise writes one under .tiltbuild.
func tiltfileFor(dir workdir.Dir, binary string) (string, error) {
	own := filepath.Join(string(dir), "Tiltfile")
	if data, err := os.ReadFile(own); err == nil && tilt.LoadsOurs(data) {
		return own, nil
	}
	path := dir.Join("up", "Tiltfile")
	return path, files.Write(path, []byte(tilt.Loader{Binary: binary, Dir: string(dir)}.Tiltfile()), files.Public)
}
