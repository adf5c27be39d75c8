package loop

import (
	"cmp"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Choices are what `tilt-prepare up` adds to the settings. They are stored, so that each command comes to the same plan.
type Choices struct {
	// SettingsFile is the one that `up` was given, or "".
	SettingsFile string `json:"settings_file,omitempty"`
	// Cluster overrides management_cluster.
	Cluster string `json:"cluster,omitempty"`
	// Debug is set by --debug. DebugPorts are then for the providers that have none in the settings, by name.
	Debug      bool           `json:"debug,omitempty"`
	DebugPorts map[string]int `json:"debug_ports,omitempty"`
	// Guess is what `init` would write. It counts for as long as no settings say which providers to enable.
	Guess *Guess `json:"guess,omitempty"`
}

// Guess is what to run in a repo whose settings, if it has any, list no providers.
type Guess struct {
	Enable []string `json:"enable"`
	// Providers define those of them that no provider file does.
	Providers map[string]provider.Config `json:"providers,omitempty"`
	// NoCore is set if no go.mod names Cluster API.
	NoCore bool `json:"no_core,omitempty"`
}

// ApplyTo lays the choices over the settings.
func (c Choices) ApplyTo(s *settings.Settings) {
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

// LastUp is what is remembered of a folder's last `up` after it has ended.
type LastUp struct {
	Choices Choices `json:"choices"`
	// Context is the kube context that it ran on, until another cluster is created or a plain Tilt runs.
	Context string `json:"context,omitempty"`
	// KeepsEmbedded is set once the folder has run on the embedded cluster without asking for it. Settings that name no
	// cluster then stay there.
	KeepsEmbedded bool `json:"keeps_embedded,omitempty"`
}

func (l Loop) lastUpFile() string { return l.path("last-up.json") }

// LastUp returns what the folder's last `up` chose. It is empty if there was none.
func (l Loop) LastUp() LastUp {
	if was, isMoved := l.markBeforeMove(); isMoved && exists(Of(was.Dir).lastUpFile()) {
		return Of(was.Dir).choicesOfMovedFolder()
	}
	return l.storedLastUp()
}

// storedLastUp returns what the last `up` under the loop's path chose.
func (l Loop) storedLastUp() LastUp {
	var last LastUp
	if files.ReadJSON(l.lastUpFile(), &last) {
		return last
	}

	// An earlier release kept the choices alone, in .tiltbuild. It guessed only where there were no settings.
	files.ReadJSON(l.Dir.Join("up", "choices.json"), &last.Choices)
	last.KeepsEmbedded = last.Choices.Cluster == settings.ClusterEmbedded && last.Choices.Guess != nil
	return last
}

// Remember stores what an `up` has chosen.
func (l Loop) Remember(last LastUp) error {
	return files.WriteJSON(l.lastUpFile(), last, files.Private)
}

// ForgetContext drops the context of the last `up`, once the user has turned to another cluster.
func (l Loop) ForgetContext() error {
	last := l.LastUp()
	if last.Context == "" {
		return nil
	}
	last.Context = ""
	return l.Remember(last)
}
