package host

import (
	"context"
	"encoding/base64"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/certs"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/localca"
)

// target is where the cluster must call a controller's webhooks, and the CA that it must trust there.
type target struct {
	endpoint *endpoint.Endpoint
	ca       *localca.CA
}

// resolve settles the provider's target. When starting, its ports must be free.
func (r *Runner) resolve(ctx context.Context, client *kube.Client, starting bool) (t target, err error) {
	if t.endpoint, err = endpoint.Read(r.Plan, r.Provider, r.Log); err != nil {
		return t, err
	}
	if err := t.endpoint.Resolve(ctx, client, starting); err != nil {
		return t, err
	}
	t.ca, err = localca.Load(ctx, r.dir().CA(), time.Now())
	return t, err
}

// digest changes with the provider's objects, and with where its webhooks must point.
func (r *Runner) digest(t target) string {
	where := digest.Of(t.endpoint.Address(), t.endpoint.WebhookPort(), t.ca.PEM())
	return digest.Of(r.Provider.Digest, r.Provider.Shared, where)
}

// Apply applies the objects that need not wait for the controller, and returns them. Run applies the others.
func (r *Runner) Apply(ctx context.Context, client *kube.Client) ([]*manifest.Object, error) {
	t, err := r.resolve(ctx, client, false)
	if err != nil {
		return nil, err
	}
	return r.apply(ctx, client, t)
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
	r.redirectWebhooks(objects, t)
	objects = workload.WithoutHostCertificates(objects, t.endpoint.Container)
	return certs.ProviderSets(ctx, client, r.Plan, r.Provider, objects)
}

// applyIfStale makes sure that the cluster has the current manifests, changed CRDs above all.
func (r *Runner) applyIfStale(ctx context.Context, client *kube.Client, t target) error {
	record, err := deploy.ReadRecord(ctx, client, deploy.ProviderRecord(r.Provider.Name))
	if err == nil && record.Digest != r.digest(t) {
		_, err = r.apply(ctx, client, t)
	}
	return err
}

// redirectWebhooks makes the objects that call the controller's Service call this machine instead.
func (r *Runner) redirectWebhooks(objects []*manifest.Object, t target) {
	services := r.Provider.Controller.WebhookServices
	server := "https://" + net.JoinHostPort(t.endpoint.Address(), strconv.Itoa(t.endpoint.WebhookPort()))
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			service := webhook.ClientConfig().Service
			if service == nil || !slices.Contains(services, service.Namespace+"/"+service.Name) {
				continue
			}
			bundle := base64.StdEncoding.EncodeToString(t.ca.PEM())
			webhook.Set(manifest.ClientConfig{URL: server + service.Path, CABundle: bundle}, "clientConfig")
			for _, key := range manifest.InjectCAAnnotations {
				o.Remove("metadata", "annotations", key)
			}
		}
	}
}
