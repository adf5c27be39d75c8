package live

import (
	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// keepLastGood gives a provider on the host whose manifests are broken the controller and the files of the load
// before. Its build and its process then stay as they are, and only its apply turns red.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/local/servercontroller.go#L272
func keepLastGood(p *plan.Plan, current *plan.Provider, before loop.Load) {
	last := before.Provider(current.Name)
	if current.Error == "" || !current.OnHost() || last == nil || last.Controller == nil || !last.OnHost() {
		return
	}

	current.Controller, current.Files = last.Controller, last.Files
	parts := loop.PartsOf(p.Resources, current.Name)
	parts.Build.Digest = tilt.BuildResource(p, current).Digest
	*parts.Run = tilt.ProcessResource(p, current)
}

// KeepDebuggers fails for a plan whose manifests would end a debugger in a way that keepLastGood cannot prevent. Tilt
// keeps all resources as they are when a load fails.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/controllers/core/tiltfile/api.go#L134
func KeepDebuggers(p *plan.Plan, before loop.Load) error {
	for i := range p.Providers {
		current, last := &p.Providers[i], before.Provider(p.Providers[i].Name)
		if current.Debug.Port == 0 || current.Build == nil || last == nil || last.Controller == nil {
			continue
		}

		// A failed apply would take the port forward with it.
		if current.Error != "" && !current.OnHost() {
			return &plan.ProviderError{Name: current.Name, Err: current.Cause}
		}

		// A file that a generator has emptied, and not yet written, is valid.
		if current.Error == "" && current.Controller == nil && len(current.Files) > 0 {
			return &finding.Finding{
				Message: "the manifests of " + current.Name + " have lost the " + last.Controller.Kind + " " +
					last.Controller.Name + ", so its controller and its debugger run on as they were",
				Cure: "put it back or, if it is meant to go, restart Tilt",
			}
		}
	}
	return nil
}
