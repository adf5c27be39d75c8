package prepare

import (
	"cmp"
	"maps"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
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

	if c.Guess == nil || s.EnableProviders != nil {
		return
	}
	s.EnableProviders = c.Guess.Enable
	if c.Guess.NoCore && s.CAPIVersion == "" {
		s.EnableCoreProvider = new(false)
	}
	guessed := maps.Clone(c.Guess.Providers)
	if guessed != nil {
		maps.Copy(guessed, s.Providers)
		s.Providers = guessed
	}
}
