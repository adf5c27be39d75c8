package prepare

import (
	"cmp"
	"maps"

	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Choices are what `tilt-prepare up` adds to the settings. It stores them, so that each verb comes to the same plan.
type Choices struct {
	// SettingsFile is the one that `up` was given, or "".
	SettingsFile string `json:"settings_file,omitempty"`
	// Cluster overrides management_cluster.
	Cluster string `json:"cluster,omitempty"`
	// DebugPorts are for the providers that have none in the settings, by name.
	DebugPorts map[string]int `json:"debug_ports,omitempty"`
	// Guess is what `init` would write. It counts for as long as no settings say which providers to enable.
	Guess *Guess `json:"guess,omitempty"`
}

// Guess is what to run in a repo that has no settings.
type Guess struct {
	Enable []string `json:"enable"`
	// Providers define those of them that no provider file does.
	Providers map[string]provider.Config `json:"providers,omitempty"`
	// NoCore is set if no go.mod names Cluster API.
	NoCore bool `json:"no_core,omitempty"`
}

func (c Choices) applyTo(s *settings.Settings) {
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
