package prepare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// patchController finds the container that runs the binary and changes the objects in place. It returns those that
// will be applied.
func (r *providerRenderer) patchController(objects []*manifest.Object, deployed bool) ([]*manifest.Object, error) {
	controller, found, err := r.findController(objects, deployed)
	workload.PatchWebhooks(objects, found && r.spec.Debug.Port != 0)
	if err != nil || !found {
		return objects, err
	}
	build := r.Provider.Build
	build.Image = cmp.Or(build.Image, workload.Repository(controller.Image))
	r.Manifests.Namespace = cmp.Or(controller.Object.GetNamespace(), r.Manifests.Namespace)
	planned := &plan.Controller{
		Kind: controller.Object.GetKind(), Namespace: r.Manifests.Namespace, Name: controller.Object.GetName(),
		Container: controller.Name, Image: controller.Image,
	}
	for _, arg := range r.spec.ExtraArgs {
		if arg == "--" {
			break
		}
		if name := workload.FlagName(arg); name != "" {
			planned.UserFlags = append(planned.UserFlags, name)
		}
	}
	applied := r.placement().patch(controller, objects)
	planned.WebhookServices, planned.WebhookPort = controller.WebhookServices(objects, r.Manifests.Namespace)
	planned.MetricsPort, planned.MetricsScheme = controller.Metrics()
	planned.Digest = digest.Of(controller.Pod, configDigest(objects), digestOf(objects, manifest.Ref.IsCustom))
	r.Provider.Controller = planned
	return applied, nil
}

// configDigest changes with the Secrets and ConfigMaps, which a controller reads only at its start.
func configDigest(objects []*manifest.Object) string {
	return digestOf(objects, func(ref manifest.Ref) bool { return ref.Is("", "Secret", "ConfigMap") })
}

func (r *providerRenderer) findController(
	objects []*manifest.Object, deployed bool,
) (controller workload.Container, found bool, err error) {
	containers, err := workload.All(objects)
	image := r.spec.Config.Image
	if err != nil || r.Provider.Build == nil {
		if len(containers) > 0 && r.spec.Context != "" && r.findMain() != "" {
			r.warn("it has no `image`, so its Go code is not built and "+containers[0].Describe()+" runs as released",
				"set `image` to build it")
		}
		return controller, false, err
	}
	if !deployed {
		containers = slices.DeleteFunc(containers, func(c workload.Container) bool { return !c.Runs(image) })
	}
	if len(containers) == 0 {
		if deployed {
			r.warn("its manifests have no workload, so the binary is built but does not run",
				"remove `image` if it has no controller")
		} else if debug := r.spec.Debug; len(r.spec.ExtraArgs) > 0 || debug.Port+debug.MetricsPort+debug.ProfilerPort > 0 {
			r.warn("debug ports and extra_args have no effect, since apply_provider_yaml is false",
				"list the file with its workload under additional_resources, or remove them")
		}
		return controller, false, nil
	}
	wanted := workload.Wanted{Image: image, Workload: r.spec.Config.Workload}
	if main := r.Provider.Build.Main; main != r.spec.Context {
		wanted.Main = main
	}
	controller, err = workload.Find(containers, wanted)
	if err != nil {
		return controller, false, err
	}
	if image != "" && !controller.Runs(image) && wanted.Workload == "" {
		r.warn(fmt.Sprintf("no container has the image %s, so the built binary runs in %s", image, controller.Describe()),
			"if that is the wrong one, correct `image` or set `workload`")
	}
	if name := r.spec.ManagerName; name != controller.Object.GetName() && wanted.Workload == "" &&
		slices.ContainsFunc(containers, func(c workload.Container) bool { return c.Object.GetName() == name }) {
		r.warn("manager_name is ignored, and the built binary runs in "+controller.Describe(),
			"if that is the wrong one, set `workload: "+name+"`")
	}
	for _, other := range containers {
		if other.Container != controller.Container && other.Runs(controller.Image) {
			r.warn(other.Describe()+" is not patched, and runs that image instead of your code",
				"make sure that the cluster can pull it, or leave that workload out")
		}
	}
	return controller, true, nil
}
