package prepare

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// applyChoices lays the choices of `tilt-prepare up` over the settings.
func applyChoices(c loop.Choices, s *settings.Settings) {
	if c.Cluster == settings.ClusterKind && s.ManagementCluster == settings.ClusterEmbedded && s.Position("run").Line == 0 {
		s.Run = provider.RunPod // The default was the embedded cluster's.
	}
	s.ManagementCluster = cmp.Or(c.Cluster, s.ManagementCluster)

	if s.Debug == nil {
		s.Debug = map[string]settings.Debug{}
	}
	for name, port := range c.DebugPorts {
		debug := s.Debug[name]
		debug.Port, debug.Continue = cmp.Or(debug.Port, port), cmp.Or(debug.Continue, new(true))
		s.Debug[name] = debug
	}

	if leavesCoreOpen(s) && IsPlainOperator(s.Dir) {
		s.EnableCoreProvider = new(false)
	}

	if c.Guess == nil || s.EnableProviders != nil {
		return
	}
	s.EnableProviders = c.Guess.Enable
	if c.Guess.NoCore && s.CAPIVersion == "" {
		s.EnableCoreProvider = new(false)
	}
	if s.Providers == nil {
		s.Providers = map[string]provider.Config{}
	}
	for name, guessed := range c.Guess.Providers {
		s.Providers[name] = withGuess(s.Providers[name], guessed)
	}
}

// withGuess fills in what a user's config leaves open, so that settings which only correct one key keep the rest.
func withGuess(own, guessed provider.Config) provider.Config {
	if own.Release != "" {
		return own
	}
	own.Context, own.Image = cmp.Or(own.Context, guessed.Context), cmp.Or(own.Image, guessed.Image)
	own.Label = cmp.Or(own.Label, guessed.Label)
	if own.KustomizeFolder == "" && own.Helm == nil {
		own.KustomizeFolder, own.Helm = guessed.KustomizeFolder, guessed.Helm
	}
	return own
}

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
