package tilt

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/plan"
)

// observability holds what upstream's Tiltfile knows of the tools in hack/observability. Any other folder there deploys too.
var observability = map[string]struct {
	workload string
	forward  plan.PortForward
	after    string
}{
	"alloy":      {after: "loki"},
	"grafana":    {forward: plan.PortForward{Local: 3000, Container: 3000}},
	"headlamp":   {forward: plan.PortForward{Name: "Headlamp UI", Local: 4466, Container: 4466}},
	"loki":       {forward: plan.PortForward{Local: 3100, Container: 3100}},
	"parca":      {forward: plan.PortForward{Local: 7070, Container: 7070}},
	"prometheus": {workload: "prometheus-server", forward: plan.PortForward{Local: 9090, Container: 9090}},
	"tempo":      {forward: plan.PortForward{Local: 4317, Container: 4317}},
	"visualizer": {workload: "capi-visualizer", forward: plan.PortForward{Name: "View visualization", Local: 8000, Container: 8081}},
}

// ObservabilityTools returns the names of those tools.
func ObservabilityTools() []string { return slices.Sorted(maps.Keys(observability)) }

// ObservedWorkload returns the workload that stands for an observability tool.
func ObservedWorkload(tool string) string {
	return cmp.Or(observability[tool].workload, tool)
}

func addonResource(p *plan.Plan, addon plan.Addon) plan.Resource {
	resource := manifestsResource(addon.Name, addon.Manifests)
	resource.Update, resource.Delete = []string{"apply", "--addon", addon.Name}, []string{"delete", "--addon", addon.Name}
	resource.Labels, resource.After = []string{"kustomization"}, afterCertManager(p, addon.Manifests)
	if !addon.Deferred {
		return resource
	}
	tool := observability[addon.Name]
	resource.Labels, resource.WaitForPods = []string{"observability"}, true
	// The folder's hidden entries are the charts that kustomize pulls.
	resource.Watch, _ = filepath.Glob(filepath.Join(addon.Dir, "[^.]*"))
	resource.Watch = slices.DeleteFunc(resource.Watch, func(path string) bool { return filepath.Base(path) == "charts" })
	if tool.forward.Local != 0 {
		resource.PortForwards = []plan.PortForward{tool.forward}
	}
	if slices.ContainsFunc(p.Addons, func(other plan.Addon) bool { return other.Name == tool.after }) {
		resource.After = append(resource.After, tool.after)
	}
	return resource
}
