package doctor

import (
	"context"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
)

func (e *examination) checkProviders() {
	for _, failure := range e.plan.Failures() {
		first := len(e.results)
		e.foundError("providers", failure.Err, "correct that, or take the provider out of enable_providers")
		for i := first; i < len(e.results); i++ {
			e.results[i].Finding.Message = failure.Name + ": " + e.results[i].Finding.Message
		}
	}

	for _, provider := range e.plan.Providers {
		for _, download := range provider.Downloads {
			verb := "download"
			if e.plan.Cluster.Embedded {
				verb = "up"
			}
			e.found(Problem, "providers", fmt.Sprintf("%s is not there yet: it needs %s", provider.Name, download.URL),
				"run `tilt-prepare "+verb+"`, which fetches it; if that fails, set capi_version")
		}
	}
	if len(e.results) == 0 {
		e.ok("providers", "%d prepared", len(e.plan.Providers))
	}

	// The warnings about variables get a check of their own.
	unset := map[finding.Finding]bool{}
	for _, provider := range e.plan.Providers {
		for _, name := range provider.UnsetVariables {
			unset[*prepare.UnsetVariable(provider.Name, name)] = true
		}
	}
	for _, warning := range e.plan.Findings {
		check := "settings"
		if unset[*warning] {
			check = "variables"
		}
		e.results = append(e.results, Result{check, Warning, *warning})
	}
	if len(unset) == 0 {
		e.ok("variables", "each has a value or a default")
	}
}

func (e *examination) checkPorts(ctx context.Context) {
	before := len(e.results)
	for _, clash := range endpoint.Clashes(e.plan) {
		e.results = append(e.results, Result{"ports", Problem, *clash})
	}
	for _, provider := range e.plan.Providers {
		for _, port := range []int{provider.Debug.Port, provider.Debug.MetricsPort, provider.Debug.ProfilerPort} {
			if port == 0 || !ports.Taken("tcp", "127.0.0.1", port) {
				continue
			}
			holder := ports.FindHolder(ctx, "", port)
			if holder.Program == "tilt" || loop.Of(workdir.Dir(e.plan.Dir)).RunsController(provider.Name) {
				e.ok("ports", "%d is in use by the running %s", port, provider.Name)
				continue
			}
			e.found(Problem, "ports", fmt.Sprintf("port %d of %s is taken by %s", port, provider.Name, holder),
				fmt.Sprintf("stop that, or change the port under debug.%s", provider.Name))
		}
	}
	if len(e.results) == before {
		e.ok("ports", "no debug port is taken")
	}
}
