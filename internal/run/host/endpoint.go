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
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/localca"
)

// endpoint is a provider's controller together with where it listens.
type endpoint struct {
	*Runner
	listeners
	controller workload.Container
	flags      supervisor.Flags
	ca         *localca.CA
	// serving is the certificate that the last start gave the controller.
	serving volumeContent
}

// readEndpoint returns the provider's endpoint with only its container, or nil if it has no controller on the host.
func (r *Runner) readEndpoint() (*endpoint, error) {
	planned := r.Provider.Controller
	if planned == nil || !r.Provider.OnHost() || r.Provider.Error != "" {
		return nil, nil
	}
	objects, err := manifest.ReadNamed(planned.Name, r.Provider.Files...)
	if err != nil {
		return nil, err
	}
	controller, err := workload.ReadController(objects, planned)
	return &endpoint{Runner: r, controller: controller}, err
}

// resolve settles the provider's endpoint. When starting, its ports must be free, and any that can move do so.
func (r *Runner) resolve(ctx context.Context, client *kube.Client, starting bool) (*endpoint, error) {
	e, err := r.readEndpoint()
	if err != nil {
		return nil, err
	}
	if e.flags, err = readFlags(ctx, r.dir(), r.Provider.Name); err != nil {
		return nil, err
	}
	if e.ca, err = localca.Load(ctx, r.dir().CA(), time.Now()); err != nil {
		return nil, err
	}
	return e, e.updateListeners(ctx, func() (err error) {
		// Asking the engine is slow, so a restart trusts the answer that the last apply got.
		cluster := digest.Of(client.Name, client.Cluster.Server, r.Plan.Cluster)
		if !starting || e.AddressFor != cluster {
			if e.Address, err = Address(ctx, client, r.Plan.Cluster); err != nil {
				return err
			}
			e.AddressFor = cluster
		}
		return e.choosePorts(ctx, starting)
	})
}

// digest changes with the provider's objects, and with where its webhooks must point.
func (e *endpoint) digest() string {
	return digest.Of(e.Provider.Digest, e.Provider.Shared, digest.Of(e.Address, e.InUse[webhooks], e.ca.PEM()))
}

// apply applies the objects that need not wait for the controller, with their webhooks pointed at the endpoint.
func (e *endpoint) apply(ctx context.Context, client *kube.Client, objects []*manifest.Object) ([]*manifest.Object, error) {
	early, _ := deploy.ProviderSets(e.dir(), e.Provider, e.redirectWebhooks(objects))
	early.Digest = e.digest()
	return early.Objects, deploy.Apply(ctx, client, early)
}

// applyIfStale makes sure that the cluster has the current manifests, changed CRDs above all.
func (e *endpoint) applyIfStale(ctx context.Context, client *kube.Client) error {
	record, err := deploy.ReadRecord(ctx, client, deploy.ProviderRecord(e.Provider.Name))
	if err != nil || record.Digest == e.digest() {
		return err
	}
	objects, err := manifest.ReadFiles(e.Provider.Files...)
	if err == nil {
		_, err = e.apply(ctx, client, objects)
	}
	return err
}

// redirectWebhooks returns the objects to apply: those that called the controller's Service call this machine instead.
func (e *endpoint) redirectWebhooks(objects []*manifest.Object) []*manifest.Object {
	services := e.Provider.Controller.WebhookServices
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			service := webhook.ClientConfig().Service
			if service == nil || !slices.Contains(services, service.Namespace+"/"+service.Name) {
				continue
			}
			webhook.Set(manifest.ClientConfig{
				URL:      "https://" + net.JoinHostPort(e.Address, strconv.Itoa(e.InUse[webhooks])) + service.Path,
				CABundle: base64.StdEncoding.EncodeToString(e.ca.PEM()),
			}, "clientConfig")
			for _, key := range manifest.InjectCAAnnotations {
				o.Remove("metadata", "annotations", key)
			}
		}
	}
	if e.Plan.Cluster.Embedded {
		return manifest.Without(objects, manifest.Ref.IsCertManagers)
	}
	return workload.WithoutHostCertificates(objects, e.controller)
}
