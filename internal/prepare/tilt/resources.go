// Package tilt turns a plan's providers into Tilt resources, and holds the Starlark that declares them.
package tilt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// The resources that belong to no provider, and the endings of those that do.
const (
	inventoryResource   = "provider_crd"
	certManagerResource = "cert_manager"
	releaseResource     = "capi_release"

	binarySuffix     = "_binary"
	controllerSuffix = "_controller"
	manifestsSuffix  = "_manifests"
	templatesSuffix  = ".templates"
	classesSuffix    = ".clusterclasses"
)

// IsReserved reports whether a name is, or could become, that of a resource made here.
func IsReserved(name string) bool {
	return slices.Contains([]string{inventoryResource, certManagerResource, releaseResource}, name) ||
		slices.ContainsFunc([]string{binarySuffix, controllerSuffix, manifestsSuffix, templatesSuffix, classesSuffix},
			func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// SafeName turns text into what Tilt takes as a label and as a resource's name, with room for an ending.
func SafeName(text string) string {
	text = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, text)
	return cmp.Or(strings.Trim(text[:min(len(text), 63-len(classesSuffix))], "-._"), "unnamed")
}

// BinaryResource returns the name of the resource that builds a provider.
func BinaryResource(p *plan.Provider) string { return strings.ToLower(p.Label) + binarySuffix }

func controllerResource(p *plan.Provider) string { return strings.ToLower(p.Label) + controllerSuffix }

// applyResource returns the name of the resource that applies a provider's manifests.
func applyResource(p *plan.Provider) string {
	if runsOnHost(p) {
		return strings.ToLower(p.Label) + manifestsSuffix
	}
	return controllerResource(p)
}

func runsOnHost(p *plan.Provider) bool { return p.OnHost() && (p.Controller != nil || p.Error != "") }

func isApplied(p *plan.Provider) bool {
	return len(p.Files) > 0 || p.Error != "" || len(p.Downloads) > 0
}

// AddResources fills in the plan's resources. The definitions are in the order of its providers.
func AddResources(p *plan.Plan, s *settings.Settings, definitions []catalog.Definition) {
	p.Resources = []plan.Resource{{Name: inventoryResource, Labels: []string{"setup"}, Update: []string{"apply", "--inventory-crd"}}}
	var released []plan.Download
	for _, definition := range definitions {
		if definition.Components.URL != "" {
			released = append(released, definition.Components)
		}
	}
	var afterRelease []string
	if len(released) > 0 {
		afterRelease = []string{releaseResource}
		p.Resources = append(p.Resources, plan.Resource{Name: releaseResource, Labels: []string{"setup"}, Update: []string{"download"}, Digest: digest.Of(released)})
	}
	if p.CertManager != nil {
		p.Resources = append(p.Resources, plan.Resource{
			Name: certManagerResource, Labels: []string{"setup"}, Update: []string{"apply", "--cert-manager"},
			Digest: digest.Of(p.CertManager), After: afterRelease,
		})
	}
	for i, definition := range definitions {
		current := &p.Providers[i]
		after := slices.Concat([]string{inventoryResource}, afterCertManager(p, current.Manifests), afterCore(p, current, definitions), definition.Config.ResourceDeps)
		if definition.Components.URL != "" {
			after = append(after, releaseResource)
		}
		addProvider(p, current, after)
		addTemplates(p, s, current)
	}
	for _, addon := range p.Addons {
		p.Resources = append(p.Resources, addonResource(p, addon))
	}
	for i := range p.Resources {
		p.Resources[i].Manual = s.TriggerMode == "manual" || p.Resources[i].OnDemand
	}
}

func afterCertManager(p *plan.Plan, manifests plan.Manifests) []string {
	if p.CertManager != nil && manifests.NeedsCertManager {
		return []string{certManagerResource}
	}
	return nil
}

// afterCore holds a provider until the core's CRDs are there, without which most controllers exit at once.
func afterCore(p *plan.Plan, current *plan.Provider, definitions []catalog.Definition) []string {
	for i := range p.Providers {
		core := &p.Providers[i]
		isCore := core.Type == provider.Core || core.Name == catalog.CoreName
		// A core with dependencies of its own might be waiting for this provider.
		if isCore && core.Error == "" && isApplied(core) && len(definitions[i].Config.ResourceDeps) == 0 {
			if core == current || current.Error != "" {
				break
			}
			return []string{applyResource(core)}
		}
	}
	return nil
}

func addProvider(p *plan.Plan, current *plan.Provider, after []string) {
	dir := workdir.Dir(p.Dir)
	labels := []string{current.Label}
	if current.Build != nil {
		binary := plan.Resource{
			Name: BinaryResource(current), Labels: labels, Update: []string{"build", current.Name},
			Digest: digest.Of(current.Build.Run, compile.Flags(current), current.Build.Main, current.Build.Generate),
		}
		binary.Watch, binary.Ignore = buildWatches(dir, current)
		if !current.OnHost() && current.Controller == nil && current.Error == "" {
			// The user's own YAML, in tilt.d, deploys this image.
			binary.Image = imageOf(p, current)
		}
		p.Resources = append(p.Resources, binary)
		p.Watch = append(p.Watch, dir.SourcesFile(current.Name))
	}
	if !isApplied(current) {
		return
	}
	apply := manifestsResource(applyResource(current), current.Manifests)
	apply.Labels, apply.After = labels, after
	if current.Controller != nil && current.Error == "" {
		apply.After = append(apply.After, BinaryResource(current))
	}
	switch {
	case runsOnHost(current):
		// resource_deps gate only a first build, so after a switch from pods this is what tells the apply that the binary is there.
		apply.WaitForPods, apply.Watch = false, []string{dir.HostFlags(current.Name)}
		p.Resources = append(p.Resources, apply, hostResource(p, current))
	case current.Controller != nil && current.Error == "":
		apply.Image = imageOf(p, current)
		apply.PortForwards, apply.Links = portForwards(current), links(current)
		p.Resources = append(p.Resources, apply)
	default:
		p.Resources = append(p.Resources, apply)
	}
}

func manifestsResource(name string, manifests plan.Manifests) plan.Resource {
	return plan.Resource{
		Name: name, Update: []string{"apply", manifests.Name}, Delete: []string{"delete", manifests.Name},
		Digest: digest.Of(manifests.Digest, manifests.Error, manifests.Shared), WaitForPods: manifests.HasWorkloads,
	}
}

func hostResource(p *plan.Plan, current *plan.Provider) plan.Resource {
	dir := workdir.Dir(p.Dir)
	resource := plan.Resource{
		Name: controllerResource(current), Labels: []string{current.Label}, After: []string{applyResource(current)},
		Serve: []string{"run", current.Name}, ReadyFile: dir.ReadyFile(current.Name),
		Watch: []string{dir.InstalledFile(current.Name)}, Digest: digest.Of(current.Error),
	}
	if current.Error == "" {
		resource.Digest, resource.Links = digest.Of(current.Controller, current.Debug, p.Cluster.HostAddress), links(current)
	}
	return resource
}

func imageOf(p *plan.Plan, current *plan.Provider) *plan.Image {
	dir := workdir.Dir(p.Dir)
	image := &plan.Image{
		Ref: current.Build.Image, Context: dir.ImageContext(current.Name), Dockerfile: dir.Dockerfile(current.Name),
		SyncFrom: dir.ImageBinary(current.Name), SyncTo: supervisor.IncomingPath, Reload: supervisor.ReloadCommand,
	}
	if p.Cluster.BuildEngine == "podman" {
		image.Build = []string{"image", current.Name}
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

func links(current *plan.Provider) []plan.Link {
	var links []plan.Link
	if port := current.Debug.MetricsPort; port != 0 {
		links = append(links, plan.Link{Name: "metrics", URL: fmt.Sprintf("%s://localhost:%d/metrics", current.Controller.MetricsScheme, port)})
	}
	if port := current.Debug.ProfilerPort; port != 0 {
		links = append(links, plan.Link{Name: "profiler", URL: fmt.Sprintf("http://localhost:%d/debug/pprof", port)})
	}
	return links
}
