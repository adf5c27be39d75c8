package prepare

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/gomod"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// planBuild decides how the provider's binary is built. It comes before the manifests, so that a provider whose
// manifests fail keeps its build resource. It needs no Go source: a missing main package is reported by the build.
func (r *providerRenderer) planBuild() error {
	spec, config := r.spec, r.spec.Config
	if config.Image == "" && !spec.BuiltIn || spec.Components.Path != "" {
		return nil
	}
	if spec.Module != nil {
		r.Provider.Build = moduleBuild(spec)
		return r.finishLDFlags()
	}
	build := &plan.Build{
		Run: spec.Run, Main: cmp.Or(r.findMain(), spec.Context), Tags: config.BuildTags, LDFlags: config.LDFlags,
		Deps: spec.Paths(config.LiveReloadDeps, r.job.Inputs), Image: workload.Repository(config.Image),
	}
	modules := gomod.ModulesOf(build.Main, r.job.Inputs)
	build.Modules, build.ModulePaths, build.Workspace = modules.Folders, modules.Paths, modules.Workspace
	// A provider that replaces Cluster API by a folder, as those in its own repo do, has no version to compare.
	if use := gomod.ClusterAPIOf(build.Main, r.job.Inputs); use.LocalDir == "" {
		r.Provider.CAPIVersion = use.Release()
	}
	if generate := config.Generate; generate != nil {
		build.Generate = &provider.Generate{Command: generate.Command, Paths: spec.Paths(generate.Paths, r.job.Inputs)}
	}
	r.Provider.Build = build
	return cmp.Or(r.finishLDFlags(), r.placement().writeBuildFiles(modules.GoVersion))
}

// moduleBuild returns the build of a provider from Cluster API's Go module, with its version stamped in.
func moduleBuild(spec providerSpec) *plan.Build {
	stamp := "-X " + release.ClusterAPIModule + "/version.gitVersion=" + spec.Config.Version
	return &plan.Build{
		Run: provider.RunHost, Main: spec.Context, Tags: spec.Config.BuildTags,
		LDFlags: strings.TrimSpace(stamp + " " + spec.Config.LDFlags),
	}
}

// findMain returns the main package's folder, even if go_main names a file, so that its other files are built too.
func (r *providerRenderer) findMain() string {
	if r.spec.Config.GoMain == "" {
		return gomod.FindMain(r.spec.Context, r.job.Inputs)
	}
	path := r.spec.Path(r.spec.Config.GoMain, r.job.Inputs)
	if strings.HasSuffix(path, ".go") {
		return filepath.Dir(path)
	}
	return path
}
