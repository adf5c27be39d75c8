package render

import (
	stderrors "errors"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// planBuild gives a provider its Build, if it is built from source. It needs no Go source: a missing main package is
// reported by the build.
func planBuild(job cache.Job, dir workdir.Dir, spec providerSpec, planned *plan.Provider, warn warnFunc) error {
	config, record := spec.Config, job.Inputs
	if config.Image == "" && !spec.BuiltIn || spec.Components.Path != "" {
		return nil
	}
	if spec.Module != nil {
		planned.Build = moduleBuild(spec)
		return finishLDFlags(job, dir, spec, planned)
	}

	main, err := findMain(spec.Definition, record, warn)
	if err != nil {
		return err
	}
	build := &plan.Build{
		Run: spec.Run, Main: main, Tags: config.BuildTags, LDFlags: config.LDFlags,
		Deps: spec.Paths(config.LiveReloadDeps, record), Image: workload.Repository(config.Image),
	}
	modules := repo.ModulesOf(build.Main, record)
	build.Modules, build.ModulePaths, build.Workspace = modules.Folders, modules.Paths, modules.Workspace

	// A provider that replaces Cluster API by a folder, as those in its own repo do, has no version to compare.
	if use := repo.ClusterAPIOf(build.Main, record); use.LocalDir == "" {
		planned.CAPIVersion = use.Release()
	}
	if generate := config.Generate; generate != nil {
		build.Generate = &provider.Generate{Command: generate.Command, Paths: spec.Paths(generate.Paths, record)}
	}
	planned.Build = build

	// Tilt needs the build's files in order to load, so they are written even if the linker flags are wrong.
	return stderrors.Join(
		finishLDFlags(job, dir, spec, planned),
		maskGenerator(job, dir.GeneratorFile(spec.Name), build.Generate),
		placementOf(spec, warn).writeBuildFiles(job, dir, build, modules.GoVersion),
	)
}

// moduleBuild returns the build of a provider from Cluster API's Go module, with its version stamped in.
func moduleBuild(spec providerSpec) *plan.Build {
	stamp := "-X " + release.ClusterAPIModule + "/version.gitVersion=" + spec.Config.Version
	return &plan.Build{
		Run: provider.RunHost, Main: spec.Context, Tags: spec.Config.BuildTags,
		LDFlags: strings.TrimSpace(stamp + " " + spec.Config.LDFlags),
	}
}
