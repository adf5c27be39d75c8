package host

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// parts returns the provider's resources in Tilt.
func (c *controller) parts() loop.Parts {
	return loop.PartsOf(c.runner.loop().Load().Resources, c.runner.Provider.Name)
}

// lastApply returns when the provider's last apply began, or the zero time if that is still running.
func (c *controller) lastApply() time.Time {
	apply := c.parts().Apply
	if apply == nil {
		return time.Time{}
	}
	if step := c.runner.loop().Step(apply.Name); step.Ended {
		return step.At
	}
	return time.Time{}
}

// startUnlessOutdated is start, but a change of the manifests ends its wait for the cluster. That wait would also keep
// Tilt from applying them.
func (c *controller) startUnlessOutdated(ctx context.Context, objects []*manifest.Object) (*launch, error) {
	apply := c.parts().Apply
	if apply == nil || c.runner.Step == nil {
		return c.start(ctx, objects)
	}

	ctx, stop := c.runner.loop().UntilOutdated(ctx, apply.Name, apply.Digest)
	defer stop()
	l, err := c.start(ctx, objects)
	if err != nil && errors.Is(context.Cause(ctx), loop.ErrOutdated) {
		c.outdated(errNewController)
	}
	return l, err
}

// findDeleted returns those of the objects that the controller was started with which have been deleted since.
func (c *controller) findDeleted(ctx context.Context) ([]kube.Deleted, error) {
	run := c.parts().Run
	if run == nil || c.runner.Step == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	return c.client.FindDeleted(ctx, c.runner.loop().Objects(run.Name))
}

// followApplies starts the controller anew after an apply, if one of the objects that it was started with has gone. Its
// token dies with its service account, and only a start applies the objects that need its webhooks. early are those that
// Tilt applies, and last is the lastApply from before this start. stop ends the following.
func (c *controller) followApplies(ctx context.Context, early []manifest.Instance, last time.Time) (stop func()) {
	l, apply := c.runner.loop(), c.parts().Apply
	if apply == nil || c.runner.Step == nil {
		return func() {}
	}
	hasApplied := func() bool {
		step := l.Step(apply.Name)
		if !step.Ended || step.State != loop.Ready || step.At.Equal(last) {
			return false
		}
		last = step.At
		return true
	}

	ctx, cancel := context.WithCancel(ctx)
	var follower sync.WaitGroup
	follower.Go(func() {
		// If the folder cannot be watched, the wait for a new binary reports that.
		for files.Await(ctx, l.StepsFolder(), hasApplied) == nil && ctx.Err() == nil {
			// After a failure here, the waker brings about another apply.
			if c.forgetPruned(early, l.Objects(apply.Name)) != nil {
				continue
			}
			deleted, _ := c.findDeleted(ctx)
			if slices.ContainsFunc(deleted, func(d kube.Deleted) bool { return !d.IsPending }) {
				c.outdated(errObjectsDeleted)
			}
		}
	})
	return func() {
		cancel()
		follower.Wait()
	}
}

// forgetPruned stops expecting those of the early objects that the manifests no longer have.
func (c *controller) forgetPruned(early, applied []manifest.Instance) error {
	run := c.parts().Run
	if run == nil {
		return nil
	}
	isPruned := func(o manifest.Instance) bool {
		hasItsName := func(other manifest.Instance) bool { return other.Key() == o.Key() }
		return slices.Contains(early, o) && !slices.ContainsFunc(applied, hasItsName)
	}
	return c.runner.Step.SetObjects(slices.DeleteFunc(c.runner.loop().Objects(run.Name), isPruned))
}
