package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// staleRetry is the longest time between two attempts to replace a process that is kept.
const staleRetry = 5 * time.Second

// Run runs the controller until the context ends, and restarts it for each new binary. It fails when the controller
// ends, since only that turns the resource red. Tilt is then made to start it again: after a pause if the binary has
// been ready, and otherwise for the next one.
func (r *Runner) Run(ctx context.Context, client *kube.Client) error {
	name := r.Provider.Name
	lockCtx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	release, err := r.loop().HoldController(lockCtx, name)
	if err != nil {
		return errors.Wrapf(err, "%s is already running from this folder; stop that process or its Tilt", name)
	}
	defer release()

	stored := logs.Store(r.loop().ControllerLog(name), r.Secrets, r.Log)
	defer stored.Close()
	c := &controller{runner: r, client: client, log: newControllerLog(stored)}
	c.forgetSupplies()
	defer c.stop()
	for {
		current, cancel := untilReplaced(ctx, r.dir().HostBinary(name))
		c.outdated = cancel
		err := c.refresh(current)
		if err == nil {
			err = c.runBinary(current)
		}
		if current.Err() == nil && c.isOld && c.serves() {
			c.keep(current, err)
			err = nil
		}
		isOutdated := current.Err() != nil
		cancel(nil)

		switch {
		case ctx.Err() != nil:
			return nil // Tilt itself has ended it.
		case errors.As(context.Cause(current), new(files.WatchError)):
			return context.Cause(current)
		case isOutdated:
			fmt.Fprintf(r.Log, "Restarting %s with %v.\n", name, context.Cause(current))
			c.stale = ""
		case err != nil:
			return c.scheduleRestart(err)
		}
		if errors.Is(context.Cause(current), errObjectsDeleted) {
			c.forgetSupplies()
		}
		c.isOld = true
	}
}

// refresh gets the plan for the next start, since a generator may have changed the manifests along with the code. It
// calls c.outdated when that plan no longer holds.
func (c *controller) refresh(ctx context.Context) error {
	r, outdated := c.runner, c.outdated
	var prepared time.Time
	if c.isOld {
		prepared = time.Now()
		switch fresh, err := r.Prepare(ctx); {
		case err == nil:
			r.Plan, r.Provider = fresh, fresh.Provider(r.Provider.Name)
		case ctx.Err() != nil || c.isDebugged():
			return err // The new binary might end at once with the old manifests, and the debugger with it.
		default:
			fmt.Fprintf(r.Log, "Warning: it keeps its last good manifests, because: %v\n", err)
		}
	}

	if c.stale == "" {
		r.Step.Starts(r.Provider)
	}

	// Outside of a loop there is no load to follow.
	if l, running := r.loop(), r.Provider; r.Step != nil {
		go func() {
			err := awaitOtherController(ctx, l, running, prepared)
			outdated(cmp.Or(err, errNewController))
		}()
		go func() { outdated(cmp.Or(l.AwaitRestartRequest(ctx, running.Name), errRequested)) }()
	}
	return nil
}

// keep leaves the process as it is after a failure to apply or to start what is new. It returns when it is time for
// another attempt.
func (c *controller) keep(ctx context.Context, cause error) {
	r := c.runner
	if message := cause.Error(); message != c.stale {
		c.stale = message
		fmt.Fprintf(r.Log, "Warning: %s runs on as it was, because: %s\n", r.Provider.Name, message)
	}
	r.Step.Set(loop.Stale, c.stale)

	loaded := r.loop().Load().At
	isTime := func(context.Context) (bool, error) { return !c.isRunning() || !r.loop().Load().At.Equal(loaded), nil }
	_ = wait.PollUntilContextTimeout(ctx, loadPoll, staleRetry, false, isTime) // The timeout calls for an attempt too.
}

// scheduleRestart has a binary that has been ready started again, with a pause that grows as the kubelet's does. It
// returns the cause of the end, with what happens next.
func (c *controller) scheduleRestart(cause error) error {
	var delay time.Duration
	step := c.runner.Step
	step.Update(func(step *loop.Step) {
		if c.wasReady || step.Crashes.Count > 0 {
			step.Crashes.Record(time.Since(c.started), c.wasReady)
			delay = step.Crashes.RestartDelay()
		}
	})

	if delay > 0 && step.RetryAfter(delay) {
		return errors.Errorf("%v\nIt starts again in %s, or on the next save", cause, delay)
	}
	return cause
}
