package endpoint

import (
	"context"
	"fmt"
	"io"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Endpoint is the address and the ports of one provider's controller.
type Endpoint struct {
	// Container is the controller's container in the manifests.
	Container workload.Container

	plan     *plan.Plan
	provider *plan.Provider
	dir      workdir.Dir
	log      io.Writer
	// help is that of the binary. It and the ports are known after Resolve.
	help  supervisor.Help
	ports listeners
}

// Read returns a provider's endpoint with only its container, or nil if it has no controller on the host.
func Read(p *plan.Plan, provider *plan.Provider, log io.Writer) (*Endpoint, error) {
	planned := provider.Controller
	if planned == nil || !provider.OnHost() || provider.Error != "" {
		return nil, nil
	}

	objects, err := manifest.ReadNamed(planned.Name, provider.Files...)
	if err != nil {
		return nil, err
	}
	container, err := workload.ReadController(objects, planned)
	return &Endpoint{Container: container, plan: p, provider: provider, dir: workdir.Dir(p.Dir), log: log}, err
}

// Occasion is what an endpoint is resolved for.
type Occasion int

const (
	// Applying works out the address anew, and takes the ports as they are.
	Applying Occasion = iota
	// Replacing is for a start while the earlier process still holds the ports.
	Replacing
	// Starting needs the ports to be free, and moves any that can move.
	Starting
)

// Resolve settles the address and the ports.
func (e *Endpoint) Resolve(ctx context.Context, client *kube.Client, occasion Occasion) (err error) {
	e.help, err = ReadHelp(ctx, e.dir, e.provider, e.Container.Args)
	if err != nil {
		return err
	}

	return e.updateListeners(ctx, func() (err error) {
		// Asking the engine is slow, so a restart trusts the answer that the last apply got.
		cluster := digest.Of(client.Name, client.Cluster.Server, e.plan.Cluster)
		if occasion == Applying || e.ports.AddressFor != cluster {
			e.ports.Address, err = Address(ctx, client, e.plan.Cluster)
			if err != nil {
				return err
			}
			e.ports.AddressFor = cluster
		}
		return e.choosePorts(ctx, occasion == Starting)
	})
}

// Help returns the flags that the binary takes.
func (e *Endpoint) Help() supervisor.Help { return e.help }

// Address returns the name or address at which the cluster reaches this machine.
func (e *Endpoint) Address() string { return e.ports.Address }

// WebhookPort returns the port on which the controller is taken to serve its webhooks.
func (e *Endpoint) WebhookPort() int { return e.ports.InUse[webhooks] }

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
