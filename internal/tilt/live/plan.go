package live

import (
	"os"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ForTilt returns a plan as a running Tilt must get it. That depends on the loop's files, on what the builds have left
// behind, on the load before and on Tilt's environment, none of which a plan does.
func ForTilt(decided *plan.Plan, before loop.Load, epoch string) *plan.Plan {
	p, l := *decided, loop.Of(workdir.Dir(decided.Dir))
	p.Providers, p.Resources, p.Watch = slices.Clone(p.Providers), slices.Clone(p.Resources), slices.Clone(p.Watch)
	for i := range p.Providers {
		keepLastGood(&p, &p.Providers[i], before)
	}

	for i := range p.Resources {
		resource := &p.Resources[i]
		if resource.Serve != nil {
			resource.Probe = l.Probe(resource.Name)
		}

		if !resource.OnDemand {
			resource.Watch = slices.Concat(resource.Watch, []string{l.WakeFile(resource.Name)})
		}

		// Once .tiltbuild has been deleted, all that wrote into it must run again.
		if resource.Digest != "" {
			resource.Digest = digest.Of(resource.Digest, epoch)
		}
	}

	for i := range p.Providers {
		connectToLoop(&p, &p.Providers[i], l)
	}
	return &p
}

// connectToLoop makes a provider's resources follow what its last build has left.
func connectToLoop(p *plan.Plan, current *plan.Provider, l loop.Loop) {
	parts := loop.PartsOf(p.Resources, current.Name)

	// A build watches the packages that the last one imported.
	if build := parts.Build; build != nil && current.Module == nil {
		known := compile.ReadSources(l.Dir, current)
		build.Watch, build.Ignore = tilt.BuildWatches(current.Build, known, l.WakeFile(build.Name))
		p.Watch = append(p.Watch, l.Dir.SourcesFile(current.Name))
	}

	// While the binary has been deleted, or is of other settings than the manifests, the apply is held until the build
	// makes Tilt load again. resource_deps would hold only its first update.
	// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/buildcontrol/build_control.go#L128
	if apply := parts.Apply; apply != nil && apply.Image != nil {
		built := compile.BuiltWith(l.Dir, current.Name)
		isFirst := built == "" && l.Step(apply.Name).State == ""
		if !isFirst && built != compile.SettingsDigest(current) {
			apply.Manual = true
		}
		p.Watch = append(p.Watch, l.Dir.BuiltWithFile(current.Name))
	}

	// `run` takes up changes by itself, but cannot learn of a variable that the user's Starlark has set since.
	if parts.Run != nil {
		parts.Run.Digest = digest.Of(parts.Run.Digest, userEnvironment())
	}
}

// userEnvironment returns this process's variables, without those that Tilt and our Starlark set as they go.
func userEnvironment() []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(os.Environ())), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "KUBECONFIG" || name == "CAPI_KIND_CLUSTER_NAME" || strings.HasPrefix(name, "TILT_")
	})
}
