package session

import (
	"context"
	"io"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Session is what a command works with.
type Session struct {
	Plan *plan.Plan
	// Settings is nil if the settings are broken and the plan is the last good one.
	Settings *settings.Settings
	// Prepare returns a fresh plan.
	Prepare func(context.Context) (*plan.Plan, error)
	// Connect returns a client for the management cluster, if the settings permit it.
	Connect func() (*kube.Client, error)
	// Resource is the Tilt resource that runs the command, and TiltPID is that Tilt. They are empty if a person does.
	Resource string
	TiltPID  int
	// Step tells the loop how far the command is. It is nil unless the command is the resource's own update.
	Step *loop.Reporter
	Log  io.Writer
	// Secrets are those of the context, which are masked in what other programs print.
	Secrets *redact.Secrets
}

func (s *Session) dir() workdir.Dir { return workdir.Dir(s.Plan.Dir) }

// Loop returns the working directory's loop.
func (s *Session) Loop() loop.Loop { return loop.Of(s.dir()) }

// withCluster runs work that is bounded by apply_timeout, and under Tilt by the next change of its resource.
func (s *Session) withCluster(ctx context.Context, work func(context.Context, *kube.Client) error) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	if s.Step == nil {
		return work(ctx, client)
	}

	ctx, stop := s.Loop().UntilOutdated(ctx, s.Resource, s.Loop().Step(s.Resource).Digest)
	defer stop()
	err = work(ctx, client)

	// The save may be undone before Tilt has acted on it.
	if errors.Is(context.Cause(ctx), loop.ErrOutdated) && err != nil {
		s.Step.RetryAfter(0)
	}
	return err
}

// noteApplied tells the loop which objects some records now list, so that it notices when one is deleted.
func (s *Session) noteApplied(ctx context.Context, client *kube.Client, records ...string) error {
	if s.Step == nil {
		return nil
	}
	objects, err := deploy.ReadInstances(ctx, client, records...)
	if err != nil {
		return err
	}
	return s.Step.SetObjects(objects)
}

// Provider returns an enabled provider.
func (s *Session) Provider(name string) (*plan.Provider, error) {
	if found := s.Plan.Provider(name); found != nil {
		return found, nil
	}
	return nil, errors.Errorf("no provider %q is enabled; %s", name, userfile.Suggest(name, s.Plan.ProviderNames()))
}

// prepared returns a provider whose manifests are ready.
func (s *Session) prepared(name string) (*plan.Provider, error) {
	provider, err := s.Provider(name)
	switch {
	case err != nil:
		return nil, err
	case provider.Error != "":
		return nil, errors.Errorf("%s could not be prepared: %s", name, provider.Error)
	case len(provider.Downloads) > 0:
		return nil, errors.Errorf("the release of %s has not been downloaded; run `tilt-prepare download`", name)
	}
	return provider, nil
}

// NeedSettings fails if the session runs on the last good plan.
func (s *Session) NeedSettings() error {
	if s.Settings == nil {
		return errors.New("the settings have a mistake; correct it first")
	}
	return nil
}
