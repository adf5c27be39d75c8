package tilt

import (
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// hostResources returns the resource that applies a provider on the host, and the one that runs its process.
func hostResources(p *plan.Plan, current *plan.Provider, apply plan.Resource) []plan.Resource {
	apply.WaitForPods = false
	return []plan.Resource{apply, ProcessResource(p, current)}
}

// ProcessResource returns the resource that runs a provider's process. Tilt ends that when the digest changes.
func ProcessResource(p *plan.Plan, current *plan.Provider) plan.Resource {
	process := plan.Resource{
		Name: controllerResource(current), Labels: []string{current.Label}, After: []string{applyResource(current)},
		Serve: []string{"run", current.Name}, Digest: digest.Of(current.Error),
	}
	if current.Controller == nil {
		return process
	}

	// `run` takes up a changed controller by itself. It keeps the debugger, and the old process until the new one can start.
	process.Digest, process.Links = digest.Of(current.Debug, p.Cluster.HostAddress), links(current)
	return process
}
