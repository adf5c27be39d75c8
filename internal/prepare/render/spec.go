package render

import (
	"cmp"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// providerSpec is all of the settings that applies to one provider, and so its cache key.
type providerSpec struct {
	catalog.Definition
	Run       provider.RunMode
	Debug     plan.Debug
	ExtraArgs []string
	BaseImage string
	// Embedded is set if the cluster has no nodes.
	Embedded bool
	// Downloads are the files of its release that are not there yet.
	Downloads []plan.Download
	// Missing are the required variables that have no value.
	Missing []string
	// RequiredAt holds the place that requires each of them. It is no part of the key, since it changes no output.
	RequiredAt map[string]finding.Position `json:"-"`
}

func newProviderSpec(s *settings.Settings, definition catalog.Definition) providerSpec {
	spec := providerSpec{
		Definition: definition, Run: cmp.Or(definition.Config.Run, s.Run), ExtraArgs: s.ExtraArgs[definition.Name],
		BaseImage: s.BaseImage, Embedded: s.ManagementCluster == settings.ClusterEmbedded,
		Missing: MissingVariables(s), RequiredAt: map[string]finding.Position{},
	}
	// The definition's line moves with any edit above it, which must not make the cache stale.
	spec.DefinedIn = finding.Position{}

	if debug, found := s.Debug[definition.Name]; found {
		spec.Debug = plan.Debug{
			Port: debug.Port, Continue: *debug.Continue, ProfilerPort: debug.ProfilerPort,
			MetricsPort: debug.MetricsPort, RaceDetector: debug.RaceDetector, AllPackages: debug.AllPackages,
		}
	}
	if spec.Embedded {
		spec.Run = provider.RunHost
	}
	if definition.AwaitsDownload() {
		spec.Downloads = []plan.Download{definition.Download()}
	}
	for _, name := range spec.Missing {
		spec.RequiredAt[name] = RequiredAt(s, name)
	}
	return spec
}

// deployed reports whether the provider's own manifests are applied, and not just its additional resources.
func (s providerSpec) deployed() bool {
	return s.Config.ApplyProviderYAML == nil || *s.Config.ApplyProviderYAML
}
