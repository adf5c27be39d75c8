package repo

import (
	stderrors "errors"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// PathResolver resolves the paths in a provider's config.
type PathResolver interface {
	Path(path string, record *cache.Recorder) string
	Paths(paths []string, record *cache.Recorder) []string
}

// Planner decides how one provider is built. It runs no go command: a missing main package is reported by the build.
type Planner struct {
	Name string
	// Context is the provider's folder.
	Context  string
	Config   provider.Config
	Resolver PathResolver
	// ImageFilesAt is the place of the key image_files.
	ImageFilesAt finding.Position
	Run          provider.RunMode
	BaseImage    string

	// Job records what is read, and writes the build's files into Dir.
	Job  cache.Job
	Dir  workdir.Dir
	Warn func(message, fix string)
}

// Plan gives a provider its Build, and the variables that the linker flags use.
func (p Planner) Plan(planned *plan.Provider) error {
	if planned.Module != nil {
		planned.Build = p.moduleBuild()
		return p.finishLDFlags(planned)
	}

	config, record := p.Config, p.Job.Inputs
	main, err := p.findMain()
	if err != nil {
		return err
	}
	modules := ModulesOf(main, record)
	build := &plan.Build{
		Run: p.Run, Main: main, Tags: config.BuildTags, LDFlags: config.LDFlags,
		Deps: p.Resolver.Paths(config.LiveReloadDeps, record), Image: workload.Repository(config.Image),
		Modules: modules.Folders, ModulePaths: modules.Paths, Workspace: modules.Workspace,
	}

	// A provider that replaces Cluster API by a folder, as those in its own repo do, has no version to compare.
	if use := ClusterAPIOf(main, record); use.LocalDir == "" {
		planned.CAPIVersion = use.Release()
	}
	if generate := config.Generate; generate != nil {
		build.Generate = &provider.Generate{Command: generate.Command, Paths: p.Resolver.Paths(generate.Paths, record)}
	}
	planned.Build = build

	// Tilt needs the image's files in order to load, so they are written even if the linker flags are wrong.
	return stderrors.Join(
		p.finishLDFlags(planned),
		maskGenerator(p.Job, p.Dir.GeneratorFile(p.Name), build.Generate),
		p.planImage(build, modules.GoVersion),
	)
}

// moduleBuild returns the build of a provider from Cluster API's Go module, with its version stamped in.
func (p Planner) moduleBuild() *plan.Build {
	stamp := "-X " + release.ClusterAPIModule + "/version.gitVersion=" + p.Config.Version
	return &plan.Build{
		Run: provider.RunHost, Main: p.Context, Tags: p.Config.BuildTags,
		LDFlags: strings.TrimSpace(stamp + " " + p.Config.LDFlags),
	}
}
