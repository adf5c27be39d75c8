package render

import (
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// findController returns the container that is to run the built binary. There is none if build is nil.
func findController(
	spec providerSpec, build *plan.Build, record *cache.Recorder, objects []*manifest.Object, warn warnFunc,
) (controller workload.Container, found bool, err error) {
	containers, err := workload.All(objects)
	if err != nil {
		return controller, false, err
	}
	if build == nil {
		if len(containers) > 0 && spec.Context != "" && hasMain(spec.Definition, record) {
			warn("it has no `image`, so its Go code is not built and "+containers[0].Describe()+" runs as released",
				"set `image` to build it")
		}
		return controller, false, nil
	}

	// Among additional resources alone, only a container with the provider's image can be its controller.
	if !spec.deployed() {
		containers = slices.DeleteFunc(containers, func(c workload.Container) bool { return !c.Runs(spec.Config.Image) })
	}
	if len(containers) == 0 {
		warnOfNoController(spec, warn)
		return controller, false, nil
	}

	wanted := workload.Wanted{Image: spec.Config.Image, Workload: spec.Config.Workload}
	if build.Main != spec.Context {
		wanted.Main = build.Main
	}
	controller, err = workload.Find(containers, wanted)
	if err != nil {
		return controller, false, err
	}

	warnOfOtherCandidates(spec.Definition, controller, containers, warn)
	return controller, true, nil
}

// hasMain reports whether a provider has a main package that could be built.
func hasMain(d catalog.Definition, record *cache.Recorder) bool {
	main, _ := repo.FindMain(d.Context, record)
	return main != "" || d.Config.GoMain != ""
}

// warnOfNoController warns of what has no effect when a provider is built and no container runs it.
func warnOfNoController(spec providerSpec, warn warnFunc) {
	if spec.deployed() {
		warn("its manifests have no workload, so the binary is built but does not run",
			"remove `image` if it has no controller")
	} else if debug := spec.Debug; len(spec.ExtraArgs) > 0 || debug.Port+debug.MetricsPort+debug.ProfilerPort > 0 {
		warn("debug ports and extra_args have no effect, since apply_provider_yaml is false",
			"list the file with its workload under additional_resources, or remove them")
	}
}

// warnOfOtherCandidates warns if the user may have meant another container than the one that was chosen.
func warnOfOtherCandidates(d catalog.Definition, chosen workload.Container, containers []workload.Container, warn warnFunc) {
	isNamed := d.Config.Workload != ""
	if image := d.Config.Image; image != "" && !chosen.Runs(image) && !isNamed {
		warn(fmt.Sprintf("no container has the image %s, so the built binary runs in %s", image, chosen.Describe()),
			"if that is the wrong one, correct `image` or set `workload`")
	}

	if name := d.ManagerName; name != chosen.Object.GetName() && !isNamed &&
		slices.ContainsFunc(containers, func(c workload.Container) bool { return c.Object.GetName() == name }) {
		warn("manager_name is ignored, and the built binary runs in "+chosen.Describe(),
			"if that is the wrong one, set `workload: "+name+"`")
	}

	for _, other := range containers {
		if other.Container != chosen.Container && other.Runs(chosen.Image) {
			warn(other.Describe()+" is not patched, and runs that image instead of your code",
				"make sure that the cluster can pull it, or leave that workload out")
		}
	}
	for _, other := range workload.InitContainers(containers) {
		if other.Runs(chosen.Image) {
			warn(other.Describe()+" is an init container with the controller's image, and does not run your code",
				"make sure that the cluster can pull that image, or remove the container with `patches`")
		}
	}
}

// planController describes a controller that has been patched. releasedImage is the image that it had before.
func planController(
	controller workload.Container, releasedImage, namespace string, spec providerSpec, objects []*manifest.Object,
) *plan.Controller {
	planned := &plan.Controller{
		Kind: controller.Object.GetKind(), Namespace: namespace, Name: controller.Object.GetName(),
		Container: controller.Name, Image: releasedImage,
		PassEnv: spec.Config.PassEnv, MountsEngineSocket: controller.MountsEngineSocket(),
		Digest: digest.Of(controller.Pod, configDigest(objects), digestOf(objects, manifest.Ref.IsCustom)),
	}
	planned.MetricsPort, planned.MetricsScheme = controller.Metrics()

	for _, arg := range spec.ExtraArgs {
		if arg == "--" {
			break
		}
		if name := workload.FlagName(arg); name != "" {
			planned.UserFlags = append(planned.UserFlags, name)
		}
	}
	return planned
}

// configDigest changes with the Secrets and ConfigMaps, which a controller reads only at its start.
func configDigest(objects []*manifest.Object) string {
	return digestOf(objects, func(ref manifest.Ref) bool { return ref.Is("", "Secret", "ConfigMap") })
}
