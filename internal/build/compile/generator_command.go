package compile

import (
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// GeneratorCommand returns a provider's generator with its real command, or nil. The plan's has any credential masked.
func GeneratorCommand(dir workdir.Dir, p *plan.Provider) *provider.Generate {
	if p.Build == nil || p.Build.Generate == nil {
		return nil
	}
	var real []string
	if !files.ReadJSON(dir.GeneratorFile(p.Name), &real) {
		return p.Build.Generate
	}
	return &provider.Generate{Command: real, Paths: p.Build.Generate.Paths}
}
