package host

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
)

// binaryPoll is how often a running controller's binary is looked at. Tilt would notice a new one only after 200 ms,
// and would end the debugger with the process.
const binaryPoll = 20 * time.Millisecond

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

	c := &controller{runner: r, client: client, lacking: &needs{name: name, log: r.Log}}
	defer c.stop()
	for {
		current, cancel := untilReplaced(ctx, r.dir().HostBinary(name))
		r.Step.Using(compile.Installed(r.dir(), r.Provider))
		err := c.runBinary(current)
		isReplaced := current.Err() != nil
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil // Tilt itself has ended it.
		case !isReplaced:
			return c.scheduleRestart(err)
		}

		// A generator may have changed the manifests along with the code.
		fmt.Fprintf(r.Log, "Restarting %s with its new binary.\n", name)
		if fresh, err := r.Prepare(ctx); err != nil {
			fmt.Fprintf(r.Log, "Warning: it keeps its last good manifests, because: %v\n", err)
		} else {
			r.Plan, r.Provider = fresh, fresh.Provider(name)
		}
	}
}

// untilReplaced returns a context that ends when another file takes the place of the one that is at a path now.
func untilReplaced(ctx context.Context, path string) (context.Context, context.CancelFunc) {
	was, _ := os.Stat(path) // Starting reports one that is missing.
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ; ctx.Err() == nil; time.Sleep(binaryPoll) {
			if now, err := os.Stat(path); err == nil && was != nil && !os.SameFile(now, was) {
				return
			}
		}
	}()
	return ctx, cancel
}

// runBinary runs one binary until it or the context ends.
func (c *controller) runBinary(ctx context.Context) error {
	for {
		awaited := c.runner.unappliedProviders(ctx, c.client)
		err := c.run(ctx)
		if ctx.Err() != nil || len(awaited) == 0 || len(c.lacking.missingGroups()) == 0 {
			return err
		}

		// It ended for want of a CRD, which a provider that was still being built may bring.
		c.stop()
		c.runner.Step.Set(loop.Starting, "")
		if err := c.runner.waitForOneOf(ctx, c.client, awaited); err != nil {
			return err
		}
	}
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

// unappliedProviders returns the other providers that have CRDs and have not been applied yet.
func (r *Runner) unappliedProviders(ctx context.Context, client *kube.Client) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	for _, other := range r.Plan.Providers {
		if other.Name == r.Provider.Name || other.CRDs == 0 {
			continue
		}
		record, err := deploy.ReadRecord(ctx, client, deploy.ProviderRecord(other.Name))
		if err == nil && record.CRDDigest != other.CRDDigest {
			names = append(names, other.Name)
		}
	}
	return names
}

// waitForOneOf waits until one of the providers has been applied, which may take as long as its first build.
func (r *Runner) waitForOneOf(ctx context.Context, client *kube.Client, names []string) error {
	return client.Retry(ctx, func() error {
		if len(r.unappliedProviders(ctx, client)) < len(names) {
			return nil
		}
		return kube.Waiting("%s starts again once the CRDs of %s are applied", r.Provider.Name, strings.Join(names, ", "))
	})
}
