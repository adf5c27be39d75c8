package gobuild

import (
	"cmp"
	"context"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/gotool"
	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// wrapper is the module in which Cluster API's programs are built. `go install` refuses their own modules for their
// replace lines, which do not count in a dependency.
type wrapper struct {
	// sources maps each of Cluster API's modules to what stands for it, as PATH@VERSION.
	sources map[string]string
	// goVersion is the newest that one of them needs. `go build` switches its toolchain for no dependency.
	goVersion string
}

// wrapperFor returns the one wrapper of a module's provider and of all others from Cluster API's modules, so that they
// are built with the same versions.
func (b Builder) wrapperFor(ctx context.Context, module *plan.Module) (wrapper, error) {
	w := wrapper{sources: maps.Clone(module.Sources), goVersion: "1.22"}
	for _, other := range b.Others {
		if other.Module != nil && len(other.Downloads) == 0 {
			maps.Copy(w.sources, other.Module.Sources)
		}
	}

	for _, source := range w.sources {
		downloaded, err := gotool.Download(ctx, source)
		if err != nil {
			return w, err
		}
		w.goVersion = newerGo(w.goVersion, readGoMod(downloaded.GoMod, modfile.ParseLax))
	}
	return w, nil
}

// readGoMod returns an empty file for one that cannot be read, which the go command reports.
func readGoMod(path string, parse func(string, []byte, modfile.VersionFixer) (*modfile.File, error)) *modfile.File {
	data, _ := os.ReadFile(path)
	file, _ := parse(path, data, nil)
	return cmp.Or(file, &modfile.File{})
}

func newerGo(goVersion string, file *modfile.File) string {
	if file.Go != nil && version.Compare("go"+file.Go.Version, "go"+goVersion) > 0 {
		return file.Go.Version
	}
	return goVersion
}

// files returns the wrapper's go.mod and go.sum. With the folder of a user's module it takes that one's versions and
// toolchain, and so finds most packages compiled: all of Kubernetes' types depend on modules that few have at Cluster
// API's versions. With "" it has Cluster API's own.
func (w wrapper) files(usersModule string) map[string][]byte {
	users := &modfile.File{}
	var sums []byte
	if usersModule != "" {
		users = readGoMod(filepath.Join(usersModule, "go.mod"), modfile.Parse)
		sums, _ = os.ReadFile(filepath.Join(usersModule, "go.sum")) // The go command adds those that are missing.
	}

	// None of the edits can fail, since each takes what has been parsed or downloaded.
	file := &modfile.File{}
	_ = file.AddModuleStmt("helper")
	_ = file.AddGoStmt(newerGo(w.goVersion, users))
	if users.Toolchain != nil {
		_ = file.AddToolchainStmt(users.Toolchain.Name)
	}

	// A module that is a folder of the user's has no place here, and Cluster API's are set below.
	isLeftOut := func(path string) bool {
		return strings.HasPrefix(path+"/", release.ClusterAPIModule+"/") ||
			slices.ContainsFunc(users.Replace, func(r *modfile.Replace) bool { return r.Old.Path == path && r.New.Version == "" })
	}
	for _, required := range users.Require {
		if !isLeftOut(required.Mod.Path) {
			file.AddNewRequire(required.Mod.Path, required.Mod.Version, true)
		}
	}
	for _, replaced := range users.Replace {
		if !isLeftOut(replaced.Old.Path) {
			_ = file.AddReplace(replaced.Old.Path, replaced.Old.Version, replaced.New.Path, replaced.New.Version)
		}
	}

	for _, path := range slices.Sorted(maps.Keys(w.sources)) {
		source, sourceVersion, _ := strings.Cut(w.sources[path], "@")
		file.AddNewRequire(path, sourceVersion, false)
		_ = file.AddReplace(path, "", source, sourceVersion)
	}
	return map[string][]byte{"go.mod": modfile.Format(file.Syntax), "go.sum": sums}
}

// sharer returns the provider whose versions Cluster API is built with, and the folder of its module. That is the
// first to be built of those that use Cluster API. There may be none.
func (b Builder) sharer() (name, module string) {
	candidates := slices.DeleteFunc(slices.Clone(b.Others), func(p plan.Provider) bool { return p.Build == nil || p.Module != nil || p.CAPIVersion == "" })
	if len(candidates) == 0 {
		return "", ""
	}
	first := slices.MinFunc(candidates, func(p, q plan.Provider) int { return b.rank(&p) - b.rank(&q) })

	// Its own module is the innermost one around its main package.
	for _, folder := range first.Build.Modules {
		if files.IsWithin(first.Build.Main, folder) && len(folder) > len(module) {
			module = folder
		}
	}
	return first.Name, module
}
