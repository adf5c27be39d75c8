package tilt

import (
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// podResource adds to the resource that applies a provider all that its pod needs: the image and the ports.
func podResource(p *plan.Plan, current *plan.Provider, apply plan.Resource) plan.Resource {
	apply.Image, apply.PortForwards, apply.Links = imageOf(p, current), portForwards(current), links(current)
	return apply
}

func imageOf(p *plan.Plan, current *plan.Provider) *plan.Image {
	dir := workdir.Dir(p.Dir)
	image := &plan.Image{
		Ref: current.Build.Image, Context: dir.ImageContext(current.Name), Dockerfile: dir.Dockerfile(current.Name),
		SyncFrom: dir.ImageBinary(current.Name), SyncTo: supervisor.IncomingPath, Reload: supervisor.ReloadCommand,
	}
	if p.Cluster.BuildEngine == "podman" {
		image.Build = []string{"image", current.Name}
	} else {
		image.BuildForKind = []string{"image", current.Name}
	}
	return image
}

func portForwards(current *plan.Provider) []plan.PortForward {
	return slices.DeleteFunc([]plan.PortForward{
		{Name: "debugger", Local: current.Debug.Port, Container: supervisor.DebugPort},
		{Local: current.Debug.MetricsPort, Container: current.Controller.MetricsPort},
		{Local: current.Debug.ProfilerPort, Container: workload.ProfilerPort},
	}, func(forward plan.PortForward) bool { return forward.Local == 0 })
}
