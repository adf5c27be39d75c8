package repo

import (
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// ClusterAPIUse is how a module depends on Cluster API.
type ClusterAPIUse struct {
	// Version is the one that it builds with, or "" if it does not.
	Version string
	// Forks maps those of Cluster API's modules that are replaced by another module to that, as PATH@VERSION.
	Forks map[string]string
	// LocalDir is the folder that replaces Cluster API, if one does.
	LocalDir string
}

// ClusterAPIOf reads the go.mod of the module that holds dir.
func ClusterAPIOf(dir string, record *cache.Recorder) ClusterAPIUse {
	root, data := nearest(dir, "go.mod", record)
	file := parse(data)
	use := ClusterAPIUse{Forks: map[string]string{}}
	for _, path := range []string{release.ClusterAPIModule, release.ClusterAPIModule + "/api", release.ClusterAPIModule + "/test"} {
		version := requiredVersion(file, path)
		switch replacement := replacementOf(file, path, version); {
		case replacement.Path == "":
		case replacement.Path == path:
			version = replacement.Version
		case replacement.Version != "":
			use.Forks[path] = replacement.String()
		case path == release.ClusterAPIModule:
			use.LocalDir = userfile.RealPath(userfile.ResolvePath(root, replacement.Path))
		}
		isPlaceholder := version == "v0.0.0" || module.IsZeroPseudoVersion(version)
		if use.Version == "" && !isPlaceholder {
			use.Version = version
		}
	}
	return use
}

// UsesClusterAPI reports whether the module that holds dir depends on Cluster API.
func UsesClusterAPI(dir string, record *cache.Recorder) bool {
	use := ClusterAPIOf(dir, record)
	return use.Version != "" || use.LocalDir != ""
}

// Release returns the release that the version is, or comes after, or "".
func (u ClusterAPIUse) Release() string {
	if !module.IsPseudoVersion(u.Version) {
		return u.Version
	}
	base, _ := module.PseudoVersionBase(u.Version)
	return base
}

func requiredVersion(file *modfile.File, path string) string {
	for _, required := range file.Require {
		if required.Mod.Path == path {
			return required.Mod.Version
		}
	}
	return ""
}

// replacementOf returns what replaces a required module. As in the go command, a line for its very version wins.
func replacementOf(file *modfile.File, path, version string) (found module.Version) {
	for _, replacement := range file.Replace {
		switch {
		case replacement.Old.Path != path || version == "":
		case replacement.Old.Version == version:
			return replacement.New
		case replacement.Old.Version == "":
			found = replacement.New
		}
	}
	return found
}
