package gobuild

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/gotool"
	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// compileModule stages a link to the program of a provider from Cluster API's Go module. That is built once for each
// version and set of flags, and shared by all projects.
func (b Builder) compileModule(ctx context.Context) error {
	module, flags := b.Provider.Module, compile.Flags(b.Provider)

	// A plan that was made before the download could not see the module's layout.
	if len(b.Provider.Downloads) > 0 {
		downloaded, err := gotool.Download(ctx, module.Sources[module.Path])
		if err != nil {
			return withModuleCure(err)
		}
		module, _ = release.FitLayout(*module, downloaded.Dir)
	}

	goMod := []byte(gotool.EmptyModule)
	// `go install` refuses these modules for their own replace lines, which do not count in a dependency.
	for _, path := range slices.Sorted(maps.Keys(module.Sources)) {
		source, version, _ := strings.Cut(module.Sources[path], "@")
		goMod = fmt.Appendf(goMod, "\nrequire %s %s\nreplace %[1]s => %[3]s %[2]s\n", path, version, source)
	}

	_, version, _ := strings.Cut(module.Sources[module.Path], "@")
	public, private := b.splitFlags(flags)
	tool := gotool.Tool{
		Name:     fmt.Sprintf("cluster-api-%s-%s-%s", version, b.Provider.Name, digest.Of(module, flags)[:8]),
		Platform: b.Platform, Env: b.env(), Source: map[string][]byte{"go.mod": goMod}, Log: b.Log,
		Steps:   [][]string{slices.Concat([]string{"go", "build", "-v", "-o", "program"}, public, []string{module.Package})},
		GoFlags: private,
	}

	if !tool.IsBuilt() {
		endTurn, err := b.takeTurn(ctx, func(context.Context) bool { return true })
		if err != nil {
			return err
		}
		defer endTurn()

		// Another project may be building the same packages.
		lock := workdir.UserCache("tools", "cluster-api-"+version+".lock")
		unlock, err := files.Lock(ctx, lock, "the build of another of Cluster API's providers")
		if err != nil {
			return err
		}
		defer unlock()
		fmt.Fprintf(b.Log, "Building %s from Cluster API %s. This may take minutes, once for all your projects.\n",
			b.Provider.Name, version)
	}

	program, err := tool.Build(ctx)
	if err != nil {
		return withModuleCure(err)
	}
	fmt.Fprintf(b.Log, "%s is Cluster API's %s.\n", b.Provider.Name, version)
	return files.Link(program, b.staged())
}

func withModuleCure(err error) error {
	return errors.Errorf("%v\nCheck the network and GOPROXY, or set capi_version in the settings to another version", err)
}
