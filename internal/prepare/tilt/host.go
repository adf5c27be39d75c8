package tilt

import (
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// hostResources returns the resource that applies a provider on the host, and the one that runs its process.
func hostResources(p *plan.Plan, current *plan.Provider, apply plan.Resource) []plan.Resource {
	apply.WaitForPods = false
	name := controllerResource(current)
	process := plan.Resource{
		Name: name, Labels: []string{current.Label}, After: []string{applyResource(current)},
		Serve: []string{"run", current.Name}, ReadyFile: loopOf(p).ReadyFile(name),
		Watch: []string{loopOf(p).WakeFile(name)}, Digest: digest.Of(current.Error),
	}
	if current.Error == "" && current.Controller != nil {
		process.Digest = digest.Of(current.Controller, current.Debug, p.Cluster.HostAddress)
		process.Links = links(current)
	}
	return []plan.Resource{apply, process}
}
