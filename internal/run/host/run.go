package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const tokenRenewal = 10 * time.Minute

// Run runs the controller until the context ends, and restarts it for each new binary. It fails when the controller
// ends, which turns the resource red; the next build then makes Tilt start it again.
func (r *Runner) Run(ctx context.Context, client *kube.Client) error {
	name := r.Provider.Name
	lockCtx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	unlock, err := files.Lock(lockCtx, r.dir().RunLock(name), "the earlier run of "+name+" to end")
	if err != nil {
		return errors.Wrapf(err, "%s is already running from this folder; stop that process or its Tilt", name)
	}
	c := &controller{Runner: r, client: client, lacking: &needs{name: name, log: r.Log}}
	defer func() {
		c.stop()
		unlock()
		// A build that found the lock held has left its binary to this process.
		if ctx.Err() == nil && c.hasNewBinary() {
			_ = r.askTiltToStart()
		}
	}()
	for {
		current, cancel := c.untilNewBinary(ctx)
		err := c.runBinary(current)
		isReplaced := current.Err() != nil
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil // Tilt itself has ended it.
		case !isReplaced:
			return err
		}
		fmt.Fprintf(r.Log, "Restarting %s with its new binary.\n", name)
		// A generator may have changed the manifests along with the code.
		fresh, err := r.Prepare(ctx)
		if err != nil {
			c.binary = nil // Starting again would only fail in the same way.
			return err
		}
		r.Plan, r.Provider = fresh, fresh.Provider(name)
	}
}

// runBinary runs one binary until it or the context ends.
func (c *controller) runBinary(ctx context.Context) error {
	defer os.Remove(c.dir().ReadyFile(c.Provider.Name))
	for {
		_ = os.Remove(c.dir().ReadyFile(c.Provider.Name))
		awaited := c.unappliedProviders(ctx, c.client)
		err := c.run(ctx)
		if ctx.Err() != nil || len(awaited) == 0 || len(c.lacking.missingGroups()) == 0 {
			return err
		}
		// It ended for want of a CRD, which a provider that was still being built may bring.
		c.stop()
		_ = os.Remove(c.dir().ReadyFile(c.Provider.Name))
		if err := c.waitForOneOf(ctx, c.client, awaited); err != nil {
			return err
		}
	}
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

// run starts the controller once, and returns when it or the context has ended.
func (c *controller) run(ctx context.Context) error {
	r, name, client, lacking := c.Runner, c.Provider.Name, c.client, c.lacking
	startCtx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	objects, err := manifest.ReadFilesWithoutCRDs(r.Provider.Files...)
	if err != nil {
		return err
	}
	e, err := c.start(startCtx, objects)
	if err != nil {
		return err
	}
	process := c.process
	expected := e.target.endpoint.WebhookPort()
	if err := process.WaitReady(startCtx); err != nil {
		return lacking.explain(ctx, err, r.Provider.UnsetVariables)
	}
	if e.target.endpoint.WebhookPort() != expected {
		if err := cmp.Or(e.target.endpoint.RememberWebhookPort(startCtx), r.applyIfStale(startCtx, client, e.target)); err != nil {
			return err
		}
	}
	if workload.WaitsForDebugger(r.Provider.Debug) {
		fmt.Fprintf(r.Log, "%s waits for a debugger on 127.0.0.1:%d.\n", name, r.Provider.Debug.Port)
		// Its webhooks answer only once the user lets it go, which may take any time.
		startCtx = ctx
	}
	_, late, err := r.sets(startCtx, client, e.target, objects)
	if err != nil {
		return err
	}
	if err := deploy.Apply(startCtx, client, late); err != nil {
		return err
	}
	if err := files.Write(r.dir().ReadyFile(name), fmt.Appendln(nil, os.Getpid()), files.Public); err != nil {
		return err
	}
	fmt.Fprintf(r.Log, "%s is ready.\n", name)
	return lacking.explain(ctx, r.supervise(ctx, e.pod, process), r.Provider.UnsetVariables)
}

// supervise passes signals on to the controller and renews its token, until it or the context ends.
func (r *Runner) supervise(ctx context.Context, pod *podenv.Pod, process *supervisor.Process) error {
	forwarded := make(chan os.Signal, 1)
	signal.Notify(forwarded, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(forwarded)
	for renewal := time.Tick(tokenRenewal); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-process.Ended():
			return errors.Wrap(process.Cause(), "a save or a click on this resource starts it again")
		case received := <-forwarded:
			process.Signal(received.(syscall.Signal))
		case <-renewal:
			renewCtx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
			if err := pod.RenewToken(renewCtx); err != nil {
				fmt.Fprintf(r.Log, "Warning: %v\n", err)
			}
			cancel()
		}
	}
}
