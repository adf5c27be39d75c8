package catalog

import (
	"cmp"
	"path"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// addFromModule adds a built-in provider that is built from Cluster API's Go module. Until that is downloaded, it has
// no Context, and its Module assumes the newest layout.
func (c *Catalog) addFromModule(builtIn builtIn, use repo.ClusterAPIUse) {
	const root = release.ClusterAPIModule
	module := &plan.Module{Path: root, Package: path.Join(root, builtIn.folders[0]), Sources: map[string]string{}}

	// Only the providers in the test module need it, and it has many dependencies of its own.
	if strings.HasPrefix(builtIn.folders[0], "test/") {
		module.Path = root + "/test"
	}
	for _, needed := range []string{root, release.APIModule, module.Path} {
		module.Sources[needed] = cmp.Or(use.Forks[needed], needed+"@"+use.Version)
	}

	query := module.Sources[module.Path]
	definition := Definition{
		Name: builtIn.name, Origin: "the Go module " + query, Config: builtIn.config, BuiltIn: true, Module: module,
	}
	definition.Config.Run, definition.Config.Version = provider.RunHost, use.Release()
	if dir := release.ModuleDir(query); dir != "" {
		definition.Repo = dir
		definition.Module, definition.Context = release.FitLayout(*module, dir)
	}
	c.known[builtIn.name] = definition
}

// Download returns what must be fetched for the provider, once. It is empty for one that is on this machine.
func (d Definition) Download() plan.Download {
	if d.Module != nil {
		return release.Module(d.Module.Sources[d.Module.Path])
	}
	if d.Components.URL != "" {
		return d.Components
	}
	return plan.Download{}
}

// AwaitsDownload reports whether that has yet to be fetched.
func (d Definition) AwaitsDownload() bool {
	if d.Module != nil {
		return d.Context == ""
	}
	return d.Components.URL != "" && !release.Cached(d.Components)
}
