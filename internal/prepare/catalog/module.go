package catalog

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/gomod"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Since splitVersion, the core has a folder of its own and the API types are a module of their own.
const splitVersion = "v1.14.0-0"

// addFromModule adds a built-in provider that is built from Cluster API's Go module. Until that is downloaded, it has
// no Context.
func (c *Catalog) addFromModule(builtIn builtIn, use gomod.ClusterAPIUse) {
	const root = release.ClusterAPIModule
	isSplit := semver.Compare(use.Version, splitVersion) >= 0
	folder := builtIn.folders[0]
	if !isSplit {
		folder = builtIn.folders[len(builtIn.folders)-1]
	}
	module := &plan.Module{Path: root, Package: path.Join(root, folder), Sources: map[string]string{}}
	needed := []string{root}
	if isSplit {
		needed = append(needed, root+"/api")
	}
	// Only the providers in the test module need it, and it has many dependencies of its own.
	if inTest, isInTest := strings.CutPrefix(folder, "test/"); isInTest {
		module.Path, folder, needed = root+"/test", inTest, append(needed, root+"/test")
	}
	for _, each := range needed {
		module.Sources[each] = cmp.Or(use.Forks[each], each+"@"+use.Version)
	}
	query := module.Sources[module.Path]
	definition := Definition{
		Name: builtIn.name, Origin: "the Go module " + query, Config: builtIn.config, BuiltIn: true, Module: module,
	}
	definition.Config.Run, definition.Config.Version = provider.RunHost, use.Release()
	if dir := release.ModuleDir(query); dir != "" {
		definition.Repo, definition.Context = dir, filepath.Join(dir, folder)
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
