package host

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/crds"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
)

const (
	tokenRenewal = 10 * time.Minute
	// volumeRenewal is the time between two looks at the Secrets and ConfigMaps that a controller mounts.
	volumeRenewal = 15 * time.Second
)

// controller is a provider's process on this machine, from one binary to the next.
type controller struct {
	runner *Runner
	client *kube.Client
	// log takes what the process prints, and supplier finds the CRDs that it asks for there.
	log      *controllerLog
	supplier *crds.Supplier
	// process is nil while none runs.
	process *supervisor.Process
	// started is the time of the last start, and wasReady is set once that has answered.
	started  time.Time
	wasReady bool
	// isVetted is set once a start has had the time to ask for the CRDs that it lacks.
	isVetted bool
	// isOld is set from when the process should be replaced until it is. If that fails, stale says why.
	isOld bool
	stale string
}

// isDebugged reports whether a debugger is attached to the process.
func (c *controller) isDebugged() bool { return c.process != nil && c.process.HasDebugger() }

// run starts the controller once, and returns when it or the context has ended.
func (c *controller) run(ctx context.Context) error {
	r := c.runner
	c.started, c.wasReady = time.Now(), false
	startCtx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	objects, err := manifest.ReadFilesWithoutCRDs(r.Provider.Files...)
	if err != nil {
		return err
	}
	foreignGroups := crds.ForeignGroups(r.Plan, objects)
	c.log.listenFor(foreignGroups)
	l, err := c.start(startCtx, objects)
	if err != nil {
		return err
	}

	// Giving up would end the debugger, whose user may also hold the start up.
	if c.isDebugged() {
		startCtx = ctx
	}

	// While it is waited for, its webhooks may turn up on another port than the cluster was told.
	e := l.target.endpoint
	expected := e.WebhookPort()
	if err := c.process.WaitReady(startCtx); err != nil {
		return ownFailure{err}
	}
	if c.wasReady = true; e.WebhookPort() != expected {
		if err := e.RememberWebhookPort(startCtx); err != nil {
			return err
		}
		if err := r.applyIfStale(startCtx, c.client, l.target); err != nil {
			return err
		}
	}

	// The other objects need its webhooks, which under `continue: false` answer only once the user lets it go.
	if workload.WaitsForDebugger(r.Provider.Debug) {
		fmt.Fprintf(r.Log, "%s waits for a debugger on 127.0.0.1:%d.\n", r.Provider.Name, r.Provider.Debug.Port)
		startCtx = ctx
	}
	_, late, err := r.sets(startCtx, c.client, l.target, objects)
	if err == nil {
		err = deploy.Apply(startCtx, c.client, late)
	}
	if err == nil {
		err = r.redirection(l.target).changeLive(startCtx, c.client)
	}
	if err != nil {
		return err
	}
	c.warnIf(ctx, r.Step.WakeOthers(r.Provider.Name))

	return c.supervise(ctx, l, c.newMonitor(l, len(foreignGroups) > 0))
}

// start applies what the binary needs, and starts it in place of any that runs.
func (c *controller) start(ctx context.Context, objects []*manifest.Object) (*launch, error) {
	// A process with a debugger attached is kept, and so holds its ports.
	if !c.isDebugged() {
		c.stop()
	}
	t, err := c.runner.resolve(ctx, c.client, c.process == nil)
	if err != nil {
		return nil, err
	}
	if err := c.runner.applyIfStale(ctx, c.client, t); err != nil {
		return nil, err
	}

	l, err := c.runner.prepareLaunch(ctx, c.client, t, objects)
	if err != nil {
		return nil, err
	}

	// Nothing is left that could fail while the old process lives.
	if c.stale != "" {
		c.runner.Step.Using(compile.Installed(c.runner.dir(), c.runner.Provider))
	}
	c.isOld, c.stale, l.config.Log = false, "", c.log
	launched := func() {
		c.log.forget()
		c.runner.Step.Update(func(step *loop.Step) { step.Launched = time.Now() })
	}
	if c.process != nil && c.process.Reload(l.config, launched) {
		return l, nil
	}

	c.stop()
	launched()
	c.process, err = supervisor.Start(l.config)
	return l, err
}

func (c *controller) stop() {
	if c.process != nil {
		c.process.Stop(syscall.SIGTERM)
		c.process = nil
	}
}

// supervise reports how the controller stands, passes signals on to it and keeps its token and its volumes fresh, until
// it or the context ends.
func (c *controller) supervise(ctx context.Context, l *launch, m *monitor) error {
	forwarded := make(chan os.Signal, 1)
	signal.Notify(forwarded, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(forwarded)

	renew := func(work func(context.Context) error) {
		renewCtx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
		defer cancel()
		c.warnIf(ctx, work(renewCtx))
	}

	for token, volumes := time.Tick(tokenRenewal), time.Tick(volumeRenewal); ; {
		m.look(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-c.process.Ended():
			return ownFailure{c.process.Cause()}
		case <-time.After(m.untilNextLook()):
		case <-c.process.PauseChanged():
		case <-c.log.troubled:
		case received := <-forwarded:
			c.process.Signal(received.(syscall.Signal))
		case <-token:
			renew(l.pod.RenewToken)
		case <-volumes:
			renew(l.pod.RenewVolumes)
		}
	}
}
