// Package pod runs a provider's controller in a pod: it fills the image's context, applies the manifests with that
// image, and waits for the pod.
package pod

import (
	"context"
	"io"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Runner builds and applies one provider.
type Runner struct {
	Plan     *plan.Plan
	Provider *plan.Provider
	Log      io.Writer
	// Connect returns a client for the management cluster.
	Connect func() (*kube.Client, error)
	// Prepare returns a fresh plan.
	Prepare func(context.Context) (*plan.Plan, error)
	// UnderTilt is set if Tilt runs the verb, and not a person.
	UnderTilt bool
	// Image holds the built binary. Apply needs it.
	Image string
	// Wait makes Apply last until the controller is ready and its webhooks answer.
	Wait bool
}

func (r *Runner) dir() workdir.Dir { return workdir.Dir(r.Plan.Dir) }

// Apply applies the provider with the image of its build, and returns the objects that came before its controller.
func (r *Runner) Apply(ctx context.Context, client *kube.Client) ([]*manifest.Object, error) {
	name := r.Provider.Name
	if r.Image == "" {
		const cure = "let Tilt apply it, or pass --image"
		return nil, errors.Errorf("%s runs in a pod and needs the image with your build; %s", name, cure)
	}
	// After a switch from the host, Tilt builds the image at once, and again when the binary arrives.
	if r.UnderTilt && !r.hasBinary() {
		return nil, errors.Errorf("the image lacks the binary of %s; it is applied once that is built", name)
	}
	objects, err := manifest.ReadFiles(r.Provider.Files...)
	if err != nil {
		return nil, err
	}
	controller, err := workload.ReadController(objects, r.Provider.Controller)
	if err != nil {
		return nil, err
	}
	controller.Image = r.Image
	controller.Save()
	early, late := deploy.ProviderSets(r.dir(), r.Provider, objects)
	return early.Objects, deploy.ApplyInOrder(ctx, client, early, late, func() error {
		if !r.Wait {
			return nil
		}
		if err := waitForPod(ctx, client, controller); err != nil || workload.WaitsForDebugger(r.Provider.Debug) {
			return err
		}
		return deploy.WaitForWebhooks(ctx, client, early.Objects)
	})
}
