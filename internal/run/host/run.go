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

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const tokenRenewal = 10 * time.Minute

// Run runs the controller until the context ends. It fails when the controller ends, which turns the resource red;
// Tilt starts it again for each new binary.
func (r *Runner) Run(ctx context.Context, client *kube.Client) error {
	name := r.Provider.Name
	lockCtx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	unlock, err := files.Lock(lockCtx, r.dir().RunLock(name), "the earlier run of "+name+" to end")
	if err != nil {
		return errors.Wrapf(err, "%s is already running from this folder; stop that process or its Tilt", name)
	}
	defer unlock()
	readyFile := r.dir().ReadyFile(name)
	_ = os.Remove(readyFile)
	defer os.Remove(readyFile)

	for {
		awaited := r.unappliedProviders(ctx, client)
		lacking := &needs{name: name, log: r.Log}
		err = r.run(ctx, client, lacking)
		switch {
		case ctx.Err() != nil:
			return nil // Tilt itself has ended it.
		case len(awaited) == 0 || len(lacking.missingGroups()) == 0:
			return err
		}
		// It ended for want of a CRD, which a provider that was still being built may bring.
		_ = os.Remove(readyFile)
		if r.waitForOneOf(ctx, client, awaited) != nil {
			return nil // Only the context's end ends that wait.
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

// run starts the controller once, and returns when it has ended. Its log goes through lacking.
func (r *Runner) run(ctx context.Context, client *kube.Client, lacking *needs) error {
	name := r.Provider.Name
	startCtx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	objects, err := manifest.ReadFilesWithoutCRDs(r.Provider.Files...)
	if err != nil {
		return err
	}
	e, err := r.resolve(startCtx, client, true)
	if err != nil {
		return err
	}
	if err := e.applyIfStale(startCtx, client); err != nil {
		return err
	}
	config, err := (&pod{endpoint: e, client: client}).processConfig(startCtx, objects)
	if err != nil {
		return err
	}
	config.Log = lacking
	if e.inPod(webhooks) != 0 || e.inPod(health) != 0 {
		config.Check = e.newReadiness().check
	}
	process, err := supervisor.Start(config)
	if err != nil {
		return err
	}
	defer process.Stop(syscall.SIGTERM)
	expected := e.InUse[webhooks]
	if err := process.WaitReady(startCtx); err != nil {
		return lacking.explain(ctx, err, r.Provider.UnsetVariables)
	}
	if e.InUse[webhooks] != expected {
		if err := cmp.Or(e.rememberWebhookPort(startCtx), e.applyIfStale(startCtx, client)); err != nil {
			return err
		}
	}
	if workload.WaitsForDebugger(r.Provider.Debug) {
		fmt.Fprintf(r.Log, "%s waits for a debugger on 127.0.0.1:%d.\n", name, r.Provider.Debug.Port)
		// Its webhooks answer only once the user lets it go, which may take any time.
		startCtx = ctx
	}
	_, late := deploy.ProviderSets(r.dir(), r.Provider, e.redirectWebhooks(objects))
	if err := deploy.Apply(startCtx, client, late); err != nil {
		return err
	}
	if err := files.Write(r.dir().ReadyFile(name), fmt.Appendln(nil, os.Getpid()), files.Public); err != nil {
		return err
	}
	fmt.Fprintf(r.Log, "%s is ready.\n", name)
	return lacking.explain(ctx, e.supervise(ctx, client, process), r.Provider.UnsetVariables)
}

// supervise passes signals on to the controller and renews its token, until it or the context ends.
func (e *endpoint) supervise(ctx context.Context, client *kube.Client, process *supervisor.Process) error {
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
			if err := e.renewToken(renewCtx, client); err != nil {
				fmt.Fprintf(e.Log, "Warning: %v\n", err)
			}
			cancel()
		}
	}
}
