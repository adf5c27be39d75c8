package gobuild

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/gotool"
	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// compileModule stages a link to the program of a provider from Cluster API's Go module.
func (b Builder) compileModule(ctx context.Context) error {
	program, err := b.buildModule(ctx)
	if err != nil {
		return errors.Errorf("%v\nCheck the network and GOPROXY, or set capi_version in the settings to another version", err)
	}
	fmt.Fprintf(b.Log, "%s is Cluster API's %s.\n", b.Provider.Name, versionOf(b.Provider.Module))
	return files.Link(program, b.staged())
}

func versionOf(module *plan.Module) string {
	_, version, _ := strings.Cut(module.Sources[module.Path], "@")
	return version
}

// moduleTool returns that program's place in the user's cache. It is built once for each version and set of flags, and
// shared by all projects, whichever one's dependencies it was built with.
func (b Builder) moduleTool(module *plan.Module) gotool.Tool {
	flags := compile.Flags(b.Provider)
	public, private := b.splitFlags(flags)
	return gotool.Tool{
		Name:  fmt.Sprintf("cluster-api-%s-%s-%s", versionOf(module), b.Provider.Name, digest.Of(module, flags)[:8]),
		Title: b.Provider.Name, Platform: b.Platform, Env: b.env(), GoFlags: private, Log: b.Log,
		Steps: [][]string{
			slices.Concat([]string{"go"}, gotool.Fetch, public, []string{module.Package}),
			slices.Concat([]string{"go", "build", "-v", "-o", "program"}, public, []string{module.Package}),
		},
	}
}

// buildModule returns the path of that program, and builds it if it is not in the cache.
func (b Builder) buildModule(ctx context.Context) (string, error) {
	// A plan that was made before the download could not see the module's layout.
	module := b.Provider.Module
	if len(b.Provider.Downloads) > 0 {
		downloaded, err := gotool.Download(ctx, module.Sources[module.Path])
		if err != nil {
			return "", err
		}
		module, _ = release.FitLayout(*module, downloaded.Dir)
	}

	tool := b.moduleTool(module)
	if tool.IsBuilt() {
		return tool.Build(ctx)
	}
	w, err := b.wrapperFor(ctx, module)
	if err != nil {
		return "", err
	}
	tool.Turn = b.takeModuleTurn

	if sharer, folder := b.sharer(); folder != "" {
		tool.Source = w.files(folder)
		program, err := tool.Build(ctx)
		if err == nil || ctx.Err() != nil {
			return program, err
		}
		fmt.Fprintf(b.Log, "%s does not build with the dependencies of %s, so it gets Cluster API's own, which takes longer. It said: %v\n",
			b.Provider.Name, sharer, err)
	}
	tool.Source = w.files("")
	return tool.Build(ctx)
}

// takeModuleTurn waits for this folder's other builds, and for another project that may be compiling the same packages.
func (b Builder) takeModuleTurn(ctx context.Context) (end func(), err error) {
	endTurn, err := b.takeTurn(ctx, func(context.Context) bool { return true })
	if err != nil {
		return nil, err
	}
	version := versionOf(b.Provider.Module)
	unlock, err := files.Lock(ctx, workdir.UserCache("tools", "cluster-api-"+version+".lock"), "the build of another of Cluster API's providers")
	if err != nil {
		endTurn()
		return nil, err
	}

	fmt.Fprintf(b.Log, "Building %s from Cluster API %s. This may take minutes, once for all your projects.\n", b.Provider.Name, version)
	return func() {
		unlock()
		endTurn()
	}, nil
}
