package exercise

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/pod"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// providers is what the plan says of the providers.
type providers struct {
	// names are those of the user's own, which are the ones that are judged. accounts has only theirs.
	names    []string
	accounts logs.Accounts
	// crds are those of all providers.
	crds map[schema.GroupKind]*crd
}

// crd is a CRD that a provider ships.
type crd struct {
	manifest.CRD
	// isOwn is set if the provider is the user's.
	provider string
	isOwn    bool
}

func readProviders(p *plan.Plan) (providers, error) {
	read := providers{crds: map[schema.GroupKind]*crd{}}
	var own []plan.Provider
	for _, each := range p.Providers {
		if each.IsOwn() {
			read.names, own = append(read.names, each.Name), append(own, each)
		}
		objects, err := manifest.ReadFiles(each.Files...)
		if err != nil {
			return read, err
		}
		for _, o := range objects {
			if !o.Ref().IsCRD() {
				continue
			}
			found := &crd{provider: each.Name, isOwn: each.IsOwn()}
			if err := o.Get(found); err != nil {
				return read, errors.Wrapf(err, "reading %s", o.Ref())
			}
			read.crds[schema.GroupKind{Group: found.Spec.Group, Kind: found.Spec.Names.Kind}] = found
		}
	}
	read.accounts = logs.AccountsOf(own)
	return read, nil
}

// crdOf returns the CRD of an object's kind, or nil if no provider ships one.
func (p providers) crdOf(ref manifest.Ref) *crd {
	return p.crds[schema.GroupKind{Group: ref.Group(), Kind: ref.Kind}]
}

// ownerOfKind returns the user's provider that ships an object's kind, or "".
func (p providers) ownerOfKind(ref manifest.Ref) string {
	if found := p.crdOf(ref); found != nil && found.isOwn {
		return found.provider
	}
	return ""
}

// awaitLoop fails unless the loop is ready, once nothing in it is on its way.
func awaitLoop(ctx context.Context, s *session.Session) error {
	report, err := status.NewObserver(s.Loop()).Wait(ctx, s.Log, status.Report.IsDecided)
	switch {
	case err != nil:
		return err
	case report.State == loop.Stopped:
		return errors.New("no loop runs; start one with `tilt-prepare up --detach`, or run this under `tilt-prepare exec --`")
	case !report.IsGreen():
		return errors.Errorf("the loop is %s; `tilt-prepare status` says why", report.State)
	}
	return nil
}

// loopState returns a function that tells how the loop stands. It asks only the steps, Tilt and the pods.
func loopState(s *session.Session) func(context.Context) status.Report {
	observer := &status.Observer{Loop: s.Loop(), Asks: status.Asks{Pod: status.NewObserver(s.Loop()).Asks.Pod}}
	return observer.Look
}

// restartable returns those of the life's providers whose controller the loop runs.
func (r *run) restartable() []string {
	return slices.DeleteFunc(r.life.involved(r.providers), func(name string) bool { return r.session.Plan.Provider(name).Controller == nil })
}

func (r *run) needsController() string {
	if len(r.restartable()) == 0 {
		return "the loop runs none of the controllers"
	}
	return ""
}

// restartController has a provider's process replaced, and waits until the new one has begun.
func (r *run) restartController(ctx context.Context, name string) error {
	l, provider := r.session.Loop(), r.session.Plan.Provider(name)
	if !provider.OnHost() {
		return pod.Restart(ctx, r.client, provider)
	}

	before := l.ControllerStep(name).Launched
	if err := l.RequestRestart(name); err != nil {
		return err
	}
	r.clock.waitFor(name + " has yet to start again")
	err := files.Await(ctx, l.StepsFolder(), func() bool { return !l.ControllerStep(name).Launched.Equal(before) })
	return cmp.Or(err, context.Cause(ctx))
}
