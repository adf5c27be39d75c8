package tilt

import (
	"os"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Load is all that one load of the Tiltfile needs. It comes on standard output, because Tilt would watch plan.json
// if it read it, and then load twice for each change.
type Load struct {
	// Binary is the running program, so that every verb is run by the same one.
	Binary string `json:"binary"`
	// Watch is set even with an error, so that its fix starts the next load.
	Watch    []string `json:"watch,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Epoch is new whenever .tiltbuild is.
	Epoch string `json:"epoch"`
	// Error stops the load before any resource is declared.
	Error string     `json:"error,omitempty"`
	Table string     `json:"table,omitempty"`
	Plan  *plan.Plan `json:"plan,omitempty"`
	// Postponed names the plan's resources that are left to a later load.
	Postponed []string `json:"postponed,omitempty"`
}

// ForTilt returns a plan as a running Tilt must get it. That depends on what the builds have left behind, on the
// load before and on Tilt's environment, none of which a plan does.
func ForTilt(decided *plan.Plan, before loop.Load, epoch string) *plan.Plan {
	p, dir := *decided, workdir.Dir(decided.Dir)
	p.Providers, p.Resources, p.Watch = slices.Clone(p.Providers), slices.Clone(p.Resources), slices.Clone(p.Watch)
	for i := range p.Providers {
		keepLastGood(&p, &p.Providers[i], before)
	}

	// Once .tiltbuild has been deleted, all that wrote into it must run again.
	for i := range p.Resources {
		if resource := &p.Resources[i]; resource.Digest != "" {
			resource.Digest = digest.Of(resource.Digest, epoch)
		}
	}

	for i := range p.Providers {
		current := &p.Providers[i]
		parts := loop.PartsOf(p.Resources, current.Name)

		// A build watches the packages that the last one imported.
		if build := parts.Build; build != nil && current.Module != nil {
			build.Watch = slices.Concat(build.Watch, []string{loopOf(&p).WakeFile(build.Name)})
		} else if build != nil {
			known := compile.ReadSources(dir, current)
			build.Watch, build.Ignore = buildWatches(current.Build, known, loopOf(&p).WakeFile(build.Name))
			p.Watch = append(p.Watch, dir.SourcesFile(current.Name))
		}

		// resource_deps gate only a first update. While the binary has been deleted, or is of other settings than the
		// manifests, this holds the later ones, until the build makes Tilt load again.
		if parts.Apply != nil && parts.Apply.Image != nil {
			built := compile.BuiltWith(dir, current.Name)
			isFirst := built == "" && loopOf(&p).Step(parts.Apply.Name).State == ""
			parts.Apply.Manual = parts.Apply.Manual || !isFirst && built != compile.SettingsDigest(current)
			p.Watch = append(p.Watch, dir.BuiltWithFile(current.Name))
		}

		// `run` takes up changes by itself, but cannot learn of a variable that the user's Starlark has set since.
		if parts.Run != nil {
			parts.Run.Digest = digest.Of(parts.Run.Digest, userEnvironment())
		}
	}
	return &p
}

// userEnvironment returns this process's variables, without those that Tilt and our Starlark set as they go.
func userEnvironment() []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(os.Environ())), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "KUBECONFIG" || name == "CAPI_KIND_CLUSTER_NAME" || strings.HasPrefix(name, "TILT_")
	})
}
