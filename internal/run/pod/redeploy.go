package pod

import (
	"context"
	stderrors "errors"
	"os"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// After an apply that failed or was cancelled, Tilt knows none of the resource's pods. It leaves a new binary to the
// live update, which has nowhere to put it, and waits for ever. So that apply is recorded, and the next binary
// asks for a new one.

// unappliedFile holds the installed build at the start of an apply, until that succeeds.
func (r *Runner) unappliedFile() string { return r.dir().State(r.Provider.Name, "unapplied") }

// applyingLock is held while Tilt applies, which tells a running apply from a killed one.
func (r *Runner) applyingLock() string { return r.dir().LockFile("applying-" + r.Provider.Name) }

// installedBuild changes with the installed binary, and with the settings that it was built with.
func (r *Runner) installedBuild() string {
	binary, _ := digest.Executable(r.dir().ImageBinary(r.Provider.Name)) // There may be none yet.
	return binary + " " + compile.BuiltWith(r.dir(), r.Provider.Name)
}

// recordFailure runs an apply, and leaves the record of it unless it succeeds.
func (r *Runner) recordFailure(ctx context.Context, apply func() error) error {
	unlock, err := files.Lock(ctx, r.applyingLock(), "an apply of "+r.Provider.Name)
	if err != nil {
		return err
	}
	if err = files.Write(r.unappliedFile(), []byte(r.installedBuild()), files.Public); err == nil {
		err = apply()
	}
	if err == nil {
		err = os.Remove(r.unappliedFile())
	}
	unlock()
	// A build that ended meanwhile has left this to the apply.
	return stderrors.Join(err, r.redeployAfterFailure())
}

// redeployAfterFailure asks for a new apply if the last one failed with another build than the installed.
func (r *Runner) redeployAfterFailure() error {
	failed, err := os.ReadFile(r.unappliedFile())
	if err != nil || string(failed) == r.installedBuild() || files.IsLocked(r.applyingLock()) {
		return nil
	}
	return r.redeploy()
}

// redeploy makes Tilt build the image and apply it.
func (r *Runner) redeploy() error {
	return files.Write(r.dir().RedeployFile(r.Provider.Name), []byte(time.Now().String()), files.Public)
}
