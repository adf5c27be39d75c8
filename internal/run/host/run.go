package host

import (
	"context"
	"fmt"
	"os"
	"os/signal"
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
	unlock, err := files.Lock(lockCtx, r.dir().RunLock(name))
	if err != nil {
		return errors.Wrapf(err, "%s is already running from this folder; stop the other Tilt", name)
	}
	defer unlock()
	readyFile := r.dir().ReadyFile(name)
	_ = os.Remove(readyFile)
	defer os.Remove(readyFile)

	err = r.run(ctx, client)
	if ctx.Err() != nil {
		return nil // Tilt itself has ended it.
	}
	return err
}

func (r *Runner) run(ctx context.Context, client *kube.Client) error {
	name := r.Provider.Name
	startCtx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	objects, err := manifest.ReadFilesWithoutCRDs(r.Provider.Files...)
	if err != nil {
		return err
	}
	e, err := r.resolve(startCtx, client, objects, true)
	if err != nil {
		return err
	}
	if err := e.applyIfStale(startCtx, client); err != nil {
		return err
	}
	process, err := e.start(startCtx, client, objects)
	if err != nil {
		return err
	}
	defer process.Stop(syscall.SIGTERM)
	if err := process.WaitReady(startCtx); err != nil {
		return err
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
	return e.supervise(ctx, client, process)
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
