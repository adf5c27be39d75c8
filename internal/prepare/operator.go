package prepare

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// leavesCoreOpen reports whether the settings neither ask for the core nor name a place that it could come from.
func leavesCoreOpen(s *settings.Settings) bool {
	for _, config := range s.Providers {
		if config.Context != "" || config.Release != "" {
			return false
		}
	}
	return s.Position("enable_core_provider").Line == 0 && s.CAPIVersion == "" && len(s.ProviderRepos) == 0 &&
		!slices.Contains(s.EnableProviders, catalog.CoreName)
}

// IsPlainOperator reports whether a folder is a Go module with no Cluster API in it, and holds all the providers of its
// provider file. Its settings need not turn the core off.
func IsPlainOperator(dir string) bool {
	goMod, err := files.Read(filepath.Join(dir, "go.mod"), userfile.MaxSettings)
	if err != nil || bytes.Contains(goMod, []byte(release.ClusterAPIModule)) {
		return false
	}

	path, _ := userfile.Find(dir, provider.FileBase)
	if path == "" {
		return false
	}
	file, err := provider.Load(path)
	return err == nil && !slices.ContainsFunc(file.Entries, func(entry provider.Entry) bool {
		return entry.Name == catalog.CoreName || repo.ModuleRoot(userfile.ResolvePath(dir, entry.Config.Context)) != dir
	})
}
