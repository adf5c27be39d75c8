package run

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const tokenRenewal = 10 * time.Minute

// Run runs a provider's controller on this machine until the context ends. It fails when the controller ends,
// which turns the resource red; Tilt starts it again for each new binary.
func (s *Session) Run(ctx context.Context, name string) error {
	provider, err := s.prepared(name)
	if err != nil {
		return err
	}
	if !provider.OnHost() || provider.Controller == nil {
		return errors.Errorf("%s has no controller on the host; set `run: host` for it", name)
	}
	client, err := s.Connect()
	if err != nil {
		return err
	}
	lockCtx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	unlock, err := s.dir().Lock(lockCtx, "run-"+name)
	if err != nil {
		return errors.Wrapf(err, "%s is already running from this folder; stop the other Tilt", name)
	}
	defer unlock()
	readyFile := s.dir().ReadyFile(name)
	_ = os.Remove(readyFile)
	defer os.Remove(readyFile)

	startCtx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	endpoint, late, config, err := s.launch(startCtx, client, provider)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	process, err := supervisor.Start(config)
	if err != nil {
		return err
	}
	defer process.Stop(syscall.SIGTERM)
	if err := process.WaitReady(startCtx); err != nil {
		return unlessStopped(ctx, err)
	}
	if heldByDebugger(provider) {
		fmt.Fprintf(s.Log, "%s waits for a debugger on 127.0.0.1:%d.\n", name, provider.Debug.Port)
		// Its webhooks answer only once the user lets it go, which may take any time.
		startCtx = ctx
	}
	if err := deploy.Apply(startCtx, client, setOf(lateRecord(name), provider.Manifests, late)); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := workdir.Write(readyFile, []byte(strconv.Itoa(os.Getpid())+"\n"), workdir.Public); err != nil {
		return err
	}
	fmt.Fprintf(s.Log, "%s is ready.\n", name)
	return s.supervise(ctx, client, endpoint, process)
}

// launch makes sure that the cluster has the current manifests, changed CRDs above all, before the binary starts.
func (s *Session) launch(ctx context.Context, client *kube.Client, provider *plan.Provider) (endpoint *host.Endpoint, late []*manifest.Object, config supervisor.Config, err error) {
	objects, err := manifest.ReadFilesWithoutCRDs(provider.Files...)
	if err != nil {
		return nil, nil, config, err
	}
	controller, err := controllerIn(objects, provider)
	if err != nil {
		return nil, nil, config, err
	}
	if endpoint, err = host.Resolve(ctx, client, s.Plan, provider, controller, true); err != nil {
		return nil, nil, config, err
	}
	record, err := deploy.ReadRecord(ctx, client, providerRecord(provider.Name))
	if err == nil && record.Digest != hostDigest(provider, endpoint) {
		_, err = s.applyForHost(ctx, client, provider, endpoint)
	}
	if err != nil {
		return nil, nil, config, err
	}
	if config, err = endpoint.Launch(ctx, client, objects, s.Secrets); err == nil {
		err = workdir.WriteJSON(s.dir().HostArguments(provider.Name), s.Secrets.HideArgs(config.Args), workdir.Private)
	}
	_, late = deploy.SplitLate(endpoint.Point(objects))
	return endpoint, late, config, err
}

func (s *Session) supervise(ctx context.Context, client *kube.Client, endpoint *host.Endpoint, process *supervisor.Process) error {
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
			renewCtx, cancel := context.WithTimeout(ctx, glanceTimeout)
			if err := endpoint.RenewToken(renewCtx, client); err != nil {
				fmt.Fprintf(s.Log, "Warning: %v\n", err)
			}
			cancel()
		}
	}
}

// unlessStopped drops the error of a start that Tilt itself cut short.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
