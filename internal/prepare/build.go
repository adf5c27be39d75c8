package prepare

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/gomod"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// planBuild comes before the manifests, so that a provider whose manifests fail keeps its build resource.
// It needs no Go source: a missing main package is reported by the build.
func (r *providerRenderer) planBuild() error {
	spec, config := r.spec, r.spec.Config
	if config.Image == "" && !spec.BuiltIn {
		return nil
	}
	build := &plan.Build{
		Run: spec.Run, Main: cmp.Or(r.findMain(), spec.Context), Tags: config.BuildTags, LDFlags: config.LDFlags,
		Deps: spec.Paths(config.LiveReloadDeps, r.Recorder), Image: workload.Repository(config.Image),
	}
	var goVersion string
	build.Modules, goVersion = gomod.Modules(build.Main, r.Recorder)
	if config.Generate != nil {
		build.Generate = &provider.Generate{Command: config.Generate.Command, Paths: spec.Paths(config.Generate.Paths, r.Recorder)}
	}
	r.Provider.Build = build
	if spec.Run == provider.RunHost {
		return nil
	}
	// Tilt wants the image's context to exist when it loads.
	if err := r.write(filepath.Join(r.dir.ImageContext(spec.Name), liveDirMarker), nil, files.Public); err != nil {
		return err
	}
	return r.write(r.dir.Dockerfile(spec.Name), dockerfile(config, spec.BaseImage, goVersion), files.Public)
}

// findMain returns a package's folder even if go_main names a file, so that the package's other files are built too.
func (r *providerRenderer) findMain() string {
	if r.spec.Config.GoMain == "" {
		return gomod.FindMain(r.spec.Context, r.Recorder)
	}
	path := r.spec.Path(r.spec.Config.GoMain, r.Recorder)
	if strings.HasSuffix(path, ".go") {
		return filepath.Dir(path)
	}
	return path
}
