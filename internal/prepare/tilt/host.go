package tilt

import (
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// hostResources returns the resource that applies a provider on the host, and the one that runs its process.
func hostResources(p *plan.Plan, current *plan.Provider, apply plan.Resource) []plan.Resource {
	dir := workdir.Dir(p.Dir)
	// resource_deps gate only a first build. After a switch from pods, this file says that the binary is there.
	apply.WaitForPods, apply.Watch = false, []string{dir.HostFlags(current.Name)}
	process := plan.Resource{
		Name: controllerResource(current), Labels: []string{current.Label}, After: []string{applyResource(current)},
		Serve: []string{"run", current.Name}, ReadyFile: dir.ReadyFile(current.Name),
		Watch: []string{dir.InstalledFile(current.Name)}, Digest: digest.Of(current.Error),
	}
	if current.Error == "" && current.Controller != nil {
		process.Digest = digest.Of(current.Controller, current.Debug, p.Cluster.HostAddress)
		process.Links = links(current)
	}
	return []plan.Resource{apply, process}
}
