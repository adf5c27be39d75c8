package build

import (
	"context"
	"go/version"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// wrapper is the module in which Cluster API's programs are built. `go install` refuses their own modules for their
// replace lines, which do not count in a dependency.
type wrapper struct {
	// sources maps each of Cluster API's modules to what stands for it, as PATH@VERSION.
	sources map[string]string
	// goVersion is the newest that one of them needs. `go build` switches its toolchain for no dependency.
	goVersion string
	// clientGo is the minor version of client-go that they are written for, such as "v0.35".
	clientGo string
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
		downloaded, err := DownloadModule(ctx, source)
		if err != nil {
			return w, err
		}
		goMod, err := compile.ReadGoMod(downloaded.GoMod)
		if err != nil {
			return w, err
		}
		w.goVersion = newerGo(w.goVersion, goMod)
		if minor := clientGoOf(goMod); semver.Compare(minor, w.clientGo) > 0 {
			w.clientGo = minor
		}
	}
	return w, nil
}

// clientGoOf returns the minor version of client-go that a go.mod asks for, or "".
func clientGoOf(file *modfile.File) string {
	const clientGo = "k8s.io/client-go"
	for _, replaced := range file.Replace {
		if replaced.Old.Path == clientGo && !isFolder(replaced) {
			return semver.MajorMinor(replaced.New.Version)
		}
	}
	for _, required := range file.Require {
		if required.Mod.Path == clientGo {
			return semver.MajorMinor(required.Mod.Version)
		}
	}
	return ""
}

// isOlderThan reports whether a user's go.mod has a newer minor version of Kubernetes' libraries. With those, Cluster
// API may compile and then fail. v1.13 cannot reach etcd with client-go v0.36, whose errors it no longer recognises:
// https://github.com/kubernetes-sigs/cluster-api/blob/v1.13.4/controlplane/kubeadm/internal/proxy/dial.go#L119
func (w wrapper) isOlderThan(usersGoMod string) bool {
	users, err := compile.ReadGoMod(usersGoMod) // The build reports one that cannot be read.
	return err == nil && semver.Compare(clientGoOf(users), w.clientGo) > 0
}

func isFolder(replaced *modfile.Replace) bool { return replaced.New.Version == "" }

func newerGo(goVersion string, file *modfile.File) string {
	if file.Go != nil && version.Compare("go"+file.Go.Version, "go"+goVersion) > 0 {
		return file.Go.Version
	}
	return goVersion
}

// files returns the wrapper's go.mod and go.sum. With the path of a user's go.mod it takes that one's versions,
// replacements and toolchain, and so finds most packages compiled: all of Kubernetes' types depend on modules that few
// have at Cluster API's versions. With "" it has Cluster API's own.
func (w wrapper) files(usersGoMod string) (map[string][]byte, error) {
	users, usersFolder := &modfile.File{}, filepath.Dir(usersGoMod)
	var sums []byte
	if usersGoMod != "" {
		var err error
		users, err = compile.ReadGoMod(usersGoMod)
		if err != nil {
			return nil, err
		}
		sums, _ = os.ReadFile(filepath.Join(usersFolder, "go.sum")) // The go command adds those that are missing.
	}

	// None of the edits can fail, since each takes what has been parsed or downloaded.
	file := &modfile.File{}
	_ = file.AddModuleStmt("helper")                // It has no way to fail.
	_ = file.AddGoStmt(newerGo(w.goVersion, users)) // The version comes from a parsed file.
	if users.Toolchain != nil {
		_ = file.AddToolchainStmt(users.Toolchain.Name) // The version comes from a parsed file.
	}

	// Cluster API's own modules are set below.
	isClusterAPI := func(path string) bool { return strings.HasPrefix(path+"/", release.ClusterAPIModule+"/") }
	for _, required := range users.Require {
		if !isClusterAPI(required.Mod.Path) {
			file.AddNewRequire(required.Mod.Path, required.Mod.Version, true)
		}
	}
	for _, replaced := range users.Replace {
		if isFolder(replaced) {
			replaced.New.Path = userfile.RealPath(userfile.ResolvePath(usersFolder, replaced.New.Path))
		}
		if !isClusterAPI(replaced.Old.Path) {
			_ = file.AddReplace(replaced.Old.Path, replaced.Old.Version, replaced.New.Path, replaced.New.Version) // It has no way to fail.
		}
	}

	for _, path := range slices.Sorted(maps.Keys(w.sources)) {
		source, sourceVersion, _ := strings.Cut(w.sources[path], "@")
		file.AddNewRequire(path, sourceVersion, false)
		_ = file.AddReplace(path, "", source, sourceVersion) // It has no way to fail.
	}
	return map[string][]byte{"go.mod": modfile.Format(file.Syntax), "go.sum": sums}, nil
}

// writeWrapper makes the builder's wrapper module, and fetches the modules that the provider's package needs. It leaves
// one that was made from the same files as it is, with what the go command has added to them.
func (b Builder) writeWrapper(ctx context.Context, source map[string][]byte, pkg string, messages io.Writer) error {
	stamp := filepath.Join(b.wrapperDir, "fetched-"+digest.Of(source, pkg, b.flags()))
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}

	if err := os.RemoveAll(b.wrapperDir); err != nil {
		return err
	}
	for name, data := range source {
		if err := files.Write(filepath.Join(b.wrapperDir, name), data, files.Public); err != nil {
			return err
		}
	}
	fetch := b.goCommand(slices.Concat(FetchModules, b.flags(), []string{pkg})...)
	if err := WithProgress(ctx, fetch, b.Provider.Name, b.Log, messages); err != nil {
		return err
	}
	return files.Write(stamp, nil, files.Public)
}
