package pod

import (
	"context"
	"encoding/json"
	"io"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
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
	// Step is told how far a build is.
	Step *loop.Reporter
	// UnderTilt is set if Tilt runs the command, and not a person.
	UnderTilt bool
	// Image holds the built binary. BuildImage makes it, and Apply needs it.
	Image string
	// Wait makes Apply last until the controller is ready and its webhooks answer.
	Wait bool
}

func (r *Runner) dir() workdir.Dir { return workdir.Dir(r.Plan.Dir) }

// Apply applies the provider with the image of its build, and returns the objects that came before its controller.
func (r *Runner) Apply(ctx context.Context, client *kube.Client) ([]*manifest.Object, error) {
	name := r.Provider.Name
	if r.Image == "" {
		const fix = "let Tilt apply it, or pass --image"
		return nil, errors.Errorf("%s runs in a pod and needs the image with your build; %s", name, fix)
	}
	if r.UnderTilt && compile.BuiltWith(r.dir(), name) != compile.SettingsDigest(r.Provider) {
		return nil, errors.Errorf("the image lacks a binary of %s with these settings; it is applied once that is built", name)
	}

	objects, err := manifest.ReadFiles(r.Provider.Files...)
	if err != nil {
		return nil, err
	}
	early, late, err := deploy.ProviderSetsWithCA(ctx, client, r.Plan, r.Provider, objects)
	if err != nil {
		return nil, err
	}

	controller, err := workload.ReadController(objects, r.Provider.Controller)
	if err != nil {
		return nil, err
	}
	controller.Image = r.Image
	controller.Save()
	if err := r.endRollingUpdates(ctx, client, controller.Object.Ref()); err != nil {
		return nil, err
	}

	return early.Objects, deploy.ApplyInOrder(ctx, client, early, late, func() error {
		if !r.Wait {
			return nil
		}
		starting := &rollout{client: client, controller: controller, exec: client.Exec}
		if r.UnderTilt {
			starting.binary = r.dir().ImageBinary(r.Provider.Name)
		}
		if err := starting.replaceIfAccountIsNewer(ctx); err != nil {
			return err
		}
		if err := starting.wait(ctx); err != nil || workload.WaitsForDebugger(r.Provider.Debug) {
			return err
		}
		return deploy.WaitForWebhooks(ctx, client, early.Objects)
	})
}

// endRollingUpdates gives an existing Deployment the strategy Recreate. Server-side apply cannot: it keeps the
// defaults of a rolling update, which the API server then refuses.
func (r *Runner) endRollingUpdates(ctx context.Context, client *kube.Client, ref manifest.Ref) error {
	if !ref.Is("apps", "Deployment") {
		return nil
	}
	ref.Namespace = r.Provider.Controller.Namespace
	return client.Merge(ctx, ref, json.RawMessage(`{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`))
}
