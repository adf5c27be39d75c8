package session

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// tilt returns the Tilt that runs the command.
func (s *Session) tilt() deploy.Holder { return deploy.NewHolder(s.dir(), s.TiltPID) }

// hold fails if another Tilt holds a set. Under Tilt, it also takes the set.
func (s *Session) hold(ctx context.Context, client *kube.Client, set string) error {
	if s.Resource == "" {
		return deploy.CheckHolder(ctx, client, set, s.dir())
	}
	return s.tilt().Hold(ctx, client, set)
}

// whileHolding runs a provider's process. Under Tilt, it ends the process when the watcher finds that another Tilt has
// taken the provider over or the cluster was recreated, so that two builds never reconcile side by side.
func (s *Session) whileHolding(
	ctx context.Context, client *kube.Client, name string, run func(context.Context) error,
) error {
	set := deploy.ProviderRecord(name)
	holdCtx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	if err := s.hold(holdCtx, client, set); err != nil {
		return err
	}
	if s.Resource == "" {
		return run(ctx)
	}

	var reason string
	var watchErr error
	var listener sync.WaitGroup
	held := time.Now()
	ctx, stop := context.WithCancel(ctx)
	listener.Go(func() {
		defer stop()
		reason, watchErr = s.Loop().AwaitStopReason(ctx, set, held)
	})

	err := run(ctx)
	stop()
	listener.Wait()
	if reason != "" {
		return errors.Errorf("%s was stopped: %s", name, reason)
	}
	return cmp.Or(watchErr, err)
}
