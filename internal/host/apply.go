package host

import (
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// target is where the cluster must call a controller's webhooks, and the CA that it must trust there.
type target struct {
	endpoint *endpoint.Endpoint
	ca       *cluster.LocalCA
}

// resolve settles the provider's target.
func (r *Runner) resolve(ctx context.Context, client *kube.Client, occasion endpoint.Occasion) (t target, err error) {
	t.endpoint, err = endpoint.Read(r.Plan, r.Provider, r.Log)
	if err != nil {
		return t, err
	}
	if err := t.endpoint.Resolve(ctx, client, occasion); err != nil {
		return t, err
	}
	t.ca, err = cluster.LoadCA(ctx, r.dir().CA(), time.Now())
	return t, err
}

// digest changes with the provider's objects, and with where its webhooks must point.
func (r *Runner) digest(t target) string {
	where := digest.Of(t.endpoint.Address(), t.endpoint.WebhookPort(), t.ca.PEM())
	return digest.Of(r.Provider.Digest, r.Provider.Shared, where)
}

// Apply applies the objects that need not wait for the controller, and returns them. Run applies the others.
func (r *Runner) Apply(ctx context.Context, client *kube.Client) ([]*manifest.Object, error) {
	t, err := r.resolve(ctx, client, endpoint.Applying)
	if err != nil {
		return nil, err
	}
	applied, err := r.apply(ctx, client, t)
	if err != nil || !r.loop().RunsController(r.Provider.Name) {
		return applied, err
	}
	// A manual trigger has taken the provider down first, under a controller that goes on running.
	return applied, r.redirection(t).changeLive(ctx, client)
}

func (r *Runner) apply(ctx context.Context, client *kube.Client, t target) ([]*manifest.Object, error) {
	objects, err := manifest.ReadFiles(r.Provider.Files...)
	if err != nil {
		return nil, err
	}
	early, _, err := r.sets(ctx, client, t, objects)
	if err != nil {
		return nil, err
	}

	early.Digest = r.digest(t)
	return early.Objects, deploy.Apply(ctx, client, early)
}

// sets returns the provider's objects as they are applied for a controller on the host: those that come before it is
// ready, and the rest.
func (r *Runner) sets(
	ctx context.Context, client *kube.Client, t target, objects []*manifest.Object,
) (early, late deploy.Set, err error) {
	to := r.redirection(t)
	for _, o := range objects {
		to.change(o)
	}
	policy, err := to.policy(ctx, client)
	if err != nil {
		return early, late, err
	}

	// Whoever registers the controller from elsewhere may take the CA from its Certificate's Secret.
	if !r.Provider.NeedsCertManager && manifest.Any(objects, manifest.Ref.IsCertManagerKind) {
		objects, err = deploy.IssueCertificates(ctx, client, t.ca, r.Provider.Namespace, objects)
		if err != nil {
			return early, late, err
		}
	}
	return deploy.ProviderSetsWithCA(ctx, client, r.Plan, r.Provider, append(objects, policy...))
}

// applyIfStale makes sure that the cluster has the current manifests, changed CRDs above all.
func (r *Runner) applyIfStale(ctx context.Context, client *kube.Client, t target) error {
	record, err := deploy.ReadRecord(ctx, client, deploy.ProviderRecord(r.Provider.Name))
	if err == nil && record.Digest != r.digest(t) {
		_, err = r.apply(ctx, client, t)
	}
	return err
}
