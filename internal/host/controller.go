package host

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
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
	supplier *deploy.CRDSupplier
	// process is nil while none runs.
	process *supervisor.Process
	// started is the time of the last start, and wasReady is set once that has answered.
	started  time.Time
	wasReady bool
	// outdated ends the present start, so that the controller is started anew for a reason.
	outdated context.CancelCauseFunc
	// hasLeftOutCRDs is set once what the manifests leave out has been supplied.
	hasLeftOutCRDs bool
	// hasStartedWatches is set once a start has had the time to ask for the CRDs that it lacks.
	hasStartedWatches bool
	// isOld is set from when the process should be replaced until it is. If that fails, stale says why.
	isOld bool
	stale string
}

// isDebugged reports whether a debugger is attached to the process.
func (c *controller) isDebugged() bool { return c.isRunning() && c.process.HasDebugger() }

// serves reports whether the process is worth keeping: it has been ready, or it has a debugger attached.
func (c *controller) serves() bool {
	if c.wasReady {
		return c.isRunning()
	}
	return c.isDebugged()
}

func (c *controller) isRunning() bool {
	if c.process == nil {
		return false
	}
	select {
	case <-c.process.Ended():
		return false
	default:
		return true
	}
}

// run starts the controller once, and returns when it or the context has ended. supplied are the CRDs that it has been
// given beyond its manifests.
func (c *controller) run(ctx context.Context, supplied []manifest.Instance) error {
	r := c.runner
	startCtx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	objects, err := manifest.ReadFilesWithoutCRDs(r.Provider.Files...)
	if err != nil {
		return err
	}
	foreignGroups := deploy.ForeignGroups(r.Plan, objects)
	c.log.listenFor(foreignGroups)
	lastApply := c.lastApply()
	l, err := c.startUnlessOutdated(startCtx, objects)
	if err != nil {
		return err
	}

	early := l.objects
	l.objects = slices.Concat(early, supplied)
	if err := r.Step.SetObjects(l.objects); err != nil {
		return err
	}
	defer c.followApplies(ctx, early, lastApply)()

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
	c.wasReady = true
	if e.WebhookPort() != expected {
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
	err = c.finishApplying(startCtx, l, objects)
	for err != nil && ctx.Err() == nil && c.isDebugged() {
		c.keep(ctx, err)
		err = c.finishApplying(ctx, l, objects)
	}
	if err != nil {
		return err
	}
	c.stale = ""
	r.Step.Succeed()

	return c.supervise(ctx, l, c.newMonitor(l, len(foreignGroups) > 0))
}

// finishApplying applies the objects that need the controller's webhooks, and points those from elsewhere at it.
func (c *controller) finishApplying(ctx context.Context, l *launch, objects []*manifest.Object) error {
	_, late, err := c.runner.sets(ctx, c.client, l.target, objects)
	if err != nil {
		return err
	}
	if err := deploy.Apply(ctx, c.client, late); err != nil {
		return err
	}

	applied, err := deploy.ReadInstances(ctx, c.client, late.Name)
	if err != nil {
		return err
	}
	if err := c.runner.Step.SetObjects(slices.Concat(l.objects, applied)); err != nil {
		return err
	}
	return c.runner.redirection(l.target).changeLive(ctx, c.client)
}

// start applies what the binary needs, and starts it. A process that serves is replaced only once that has worked.
func (c *controller) start(ctx context.Context, objects []*manifest.Object) (*launch, error) {
	r, occasion := c.runner, endpoint.Replacing
	if !c.serves() {
		c.stop()
		occasion, c.started, c.wasReady = endpoint.Starting, time.Now(), false
	}
	l, err := r.prepareLaunch(ctx, c.client, occasion, objects)
	if err != nil {
		return nil, err
	}

	// Nothing is left that could fail while the old process lives.
	if c.stale != "" {
		r.Step.Starts(r.Provider)
	}
	c.isOld, c.stale, c.wasReady = false, "", false
	c.started, l.config.Log = time.Now(), c.log
	if c.isDebugged() {
		var beginErr error
		if c.process.Reload(l.config, func() { beginErr = c.begin(l) }) {
			return l, beginErr
		}
	}

	// Only now does it show whether something else has one of the ports.
	c.stop()
	if occasion == endpoint.Replacing && l.target.endpoint.HasTakenPort() {
		return c.start(ctx, objects)
	}
	if err := c.begin(l); err != nil {
		return nil, err
	}
	c.process, err = supervisor.Start(l.config)
	return l, err
}

// begin comes between the end of one process and the start of the next.
func (c *controller) begin(l *launch) error {
	c.log.forget()
	c.runner.Step.Update(func(step *loop.Step) { step.Launched = time.Now() })
	return c.runner.writeFiles(l)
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
		case <-c.log.hasProblem:
		case received := <-forwarded:
			c.process.Signal(received.(syscall.Signal))
		case <-token:
			renew(l.pod.RenewToken)
		case <-volumes:
			renew(l.pod.RenewVolumes)
		}
	}
}
