package host

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// loadPoll is the time between two looks at a load, or at its steps, while a process is due to be replaced.
const loadPoll = 500 * time.Millisecond

// The reasons to start a controller anew.
var (
	errNewBinary      = errors.New("its new binary")
	errNewController  = errors.New("its changed manifests")
	errRequested      = errors.New("the same binary, as `exercise` has asked")
	errObjectsDeleted = errors.New("its objects applied again, since some were deleted")
)

// untilReplaced returns a context that ends when another file takes the place of the one that is at a path now. Tilt
// would notice a new binary only after 200 ms, and would end the debugger with the process.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/controllers/core/filewatch/fsevent/coalesce.go#L17
func untilReplaced(ctx context.Context, path string) (context.Context, context.CancelCauseFunc) {
	was, _ := os.Stat(path) // Starting reports one that is missing.
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		err := files.Await(ctx, filepath.Dir(path), func() bool {
			now, err := os.Stat(path)
			return err == nil && was != nil && !os.SameFile(now, was)
		})
		cancel(cmp.Or(err, errNewBinary))
	}()
	return ctx, cancel
}

// awaitOtherController returns when the context ends, or when a load since a time has changed what a provider's
// process is started with. It also waits for the build and the apply of that load: after a switch of branch, the old
// binary may not know the new flags.
func awaitOtherController(ctx context.Context, l loop.Loop, running *plan.Provider, since time.Time) error {
	isOther := func(load loop.Load) bool {
		wanted := load.Provider(running.Name)
		return wanted != nil && wanted.Error == "" && load.At.After(since) &&
			digest.Of(wanted.Controller) != digest.Of(running.Controller)
	}

	return wait.PollUntilContextCancel(ctx, loadPoll, true, func(ctx context.Context) (bool, error) {
		load, err := l.AwaitLoad(ctx, isOther)
		if err != nil || ctx.Err() != nil {
			return false, err
		}

		wanted, parts := load.Provider(running.Name), loop.PartsOf(load.Resources, running.Name)
		return isDone(l, parts.Apply) && isDone(l, parts.Build) && l.ChangedSources(l.Step(parts.Build.Name), wanted) == "", nil
	})
}

// isDone reports whether a resource's command has succeeded with the resource as it is now.
func isDone(l loop.Loop, resource *plan.Resource) bool {
	if resource == nil {
		return false
	}
	step := l.Step(resource.Name)
	return step.Ended && step.State == loop.Ready && step.Digest == resource.Digest
}

// lastGood returns the provider. If its manifests are broken it has those that Tilt last had, so that a build in that
// moment gives the same binary as any other.
func (r *Runner) lastGood() *plan.Provider {
	if r.Provider.Error == "" {
		return r.Provider
	}

	good := *r.Provider
	if last := r.loop().Load().Provider(good.Name); last != nil && last.Controller != nil {
		good.Error, good.Controller, good.Files = "", last.Controller, last.Files
	}
	return &good
}
