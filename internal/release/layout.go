package release

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/plan"
)

// FitLayout takes a provider's place in Cluster API's newest layout, and returns its place and its folder in the module
// that was downloaded to dir. A version does not tell the layout, which has changed between pre-releases.
func FitLayout(module plan.Module, dir string) (*plan.Module, string) {
	hasManifests := func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, "config", "default"))
		return err == nil
	}

	// The core was at the module's root before it had a folder.
	folder := filepath.Join(dir, strings.TrimPrefix(module.Package, module.Path))
	if !hasManifests(folder) && hasManifests(dir) {
		module.Package, folder = module.Path, dir
	}

	data, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // The build reports a go.mod that cannot be read.
	goMod, err := modfile.ParseLax("go.mod", data, nil)
	if err != nil || !slices.ContainsFunc(goMod.Require, func(r *modfile.Require) bool { return r.Mod.Path == APIModule }) {
		module.Sources = maps.Clone(module.Sources)
		delete(module.Sources, APIModule)
	}
	return &module, folder
}
