package prepare

import (
	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func (p *Project) embedded() bool { return p.Settings.ManagementCluster == settings.ClusterEmbedded }

// ignoredOnEmbedded warns of the settings that ask for pods.
func (p *Project) ignoredOnEmbedded() (warnings []*finding.Finding) {
	s := p.Settings
	warn := func(at finding.Position, what string) {
		message := what + ", since the embedded cluster has no nodes"
		warnings = append(warnings, finding.New(at, message, render.KindFix))
	}

	// `run: pod` may also be the default, which draws no warning.
	if at := s.Position("run"); s.Run == provider.RunPod && at.Line != 0 {
		warn(at, "`run: pod` is ignored and controllers run on the host")
	}
	for _, definition := range p.Catalog.Enabled {
		if definition.Config.Run == provider.RunPod {
			warn(definition.DefinedIn, definition.Name+" runs on the host in spite of its `run: pod`")
		}
	}
	if len(s.DeployObservability) > 0 {
		warn(s.Position("deploy_observability"), "the observability tools will not run")
	}
	return warnings
}
