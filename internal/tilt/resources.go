package tilt

import (
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// isApplied reports whether a provider has a resource that applies manifests.
func isApplied(p *plan.Provider) bool {
	return len(p.Files) > 0 || p.Error != "" || len(p.Downloads) > 0
}

// AddResources fills in the plan's resources. The definitions are in the order of its providers.
func AddResources(p *plan.Plan, s *settings.Settings, definitions []catalog.Definition) {
	addSetup(p, definitions)
	for i, definition := range definitions {
		current := &p.Providers[i]
		after := slices.Concat([]string{inventoryResource}, afterCertManager(p, current.Manifests),
			afterCore(p, current, definitions), definition.Config.ResourceDeps)
		if definition.Download().URL != "" {
			after = append(after, releaseResource)
		}
		addProvider(p, current, after)
		addTemplates(p, s, current)
	}
	for _, addon := range p.Addons {
		p.Resources = append(p.Resources, addonResource(p, addon))
	}
	for i := range p.Resources {
		p.Resources[i].WaitForPods = p.Resources[i].WaitForPods && !p.Cluster.Embedded
		p.Resources[i].Manual = p.Resources[i].Manual || p.Resources[i].OnDemand || s.TriggerMode == "manual"
	}
}

// addSetup adds the resources that come before all providers.
func addSetup(p *plan.Plan, definitions []catalog.Definition) {
	labels := []string{"setup"}
	inventory := plan.Resource{Name: inventoryResource, Labels: labels, Update: []string{"apply", "--inventory-crd"}}
	p.Resources = []plan.Resource{inventory, {
		Name: watchResource, Labels: labels, Serve: []string{"watch"},
		Buttons: []plan.Button{{
			Name: watchResource + ":why", Text: "Why is my Cluster stuck?", Icon: "troubleshoot",
			Command: []string{"why", "--link"}, Inputs: clusterInputs(),
		}},
	}}
	var released []plan.Download
	for _, definition := range definitions {
		if download := definition.Download(); download.URL != "" {
			released = append(released, download)
		}
	}
	var afterRelease []string
	if len(released) > 0 {
		afterRelease = []string{releaseResource}
		p.Resources = append(p.Resources, plan.Resource{
			Name: releaseResource, Labels: labels, Update: []string{"download"}, Digest: digest.Of(released),
		})
	}
	if p.CertManager != nil {
		p.Resources = append(p.Resources, plan.Resource{
			Name: certManagerResource, Labels: labels, Update: []string{"apply", "--cert-manager"},
			Digest: digest.Of(p.CertManager), After: afterRelease,
		})
	}
}

func afterCertManager(p *plan.Plan, manifests plan.Manifests) []string {
	if p.CertManager != nil && manifests.NeedsCertManager {
		return []string{certManagerResource}
	}
	return nil
}

// afterCore returns the resource that applies the core, if the provider must wait for it. Most controllers exit at
// once without the core's CRDs.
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

// addProvider adds the resources that build, apply and run a provider.
func addProvider(p *plan.Plan, current *plan.Provider, after []string) {
	if current.Build != nil {
		p.Resources = append(p.Resources, BuildResource(p, current))
	}
	if !isApplied(current) {
		return
	}

	apply := manifestsResource(applyResource(current), current.Manifests)
	apply.Labels, apply.After = []string{current.Label}, after
	needsBinary := current.Controller != nil || current.Module != nil
	if current.Error == "" && needsBinary {
		apply.After = append(apply.After, binaryResource(current))
	}

	switch {
	case runsOnHost(current):
		p.Resources = append(p.Resources, hostResources(p, current, apply)...)
	case current.Controller != nil && current.Error == "":
		p.Resources = append(p.Resources, podResource(p, current, apply))
	default:
		p.Resources = append(p.Resources, apply)
	}
}

// BuildResource returns the resource that compiles a provider. It watches all Go files of the provider's modules,
// which each load narrows.
func BuildResource(p *plan.Plan, current *plan.Provider) plan.Resource {
	build := current.Build
	binary := plan.Resource{Name: binaryResource(current), Labels: []string{current.Label}, Update: []string{"build", current.Name}}

	// Cluster API's module cannot change, but the go.mod that gives its dependencies can.
	if current.Module != nil {
		_, goMod := compile.SharedGoMod(workdir.Dir(p.Dir), p.Providers)
		if goMod != "" {
			binary.Watch = []string{goMod}
		}
		binary.After = []string{releaseResource}
		binary.Digest = digest.Of(current.Module, compile.Flags(current), current.MissingVariables, goMod)
		return binary
	}

	binary.Watch, binary.Ignore = BuildWatches(build, compile.Sources{})
	binary.Digest = digest.Of(compile.SettingsDigest(current), compile.LDFlags(build), current.MissingVariables,
		build.Main, compile.GeneratorCommand(workdir.Dir(p.Dir), current), build.Modules, build.Workspace)
	switch {
	case current.OnHost() && current.Controller != nil && current.Controller.WebhookPort != 0:
		// The build moves that port, if the code fixes it, and may keep it to loopback.
		binary.Digest = digest.Of(binary.Digest, current.Controller.WebhookPort, p.Cluster.HostAddress)
	case !current.OnHost() && current.Controller == nil && current.Error == "":
		// The user's own YAML, in tilt.d, deploys this image.
		binary.Image = imageOf(p, current)
	}
	return binary
}

func manifestsResource(name string, manifests plan.Manifests) plan.Resource {
	return plan.Resource{
		Name: name, Update: []string{"apply", manifests.Name}, Delete: []string{"delete", manifests.Name},
		Digest: digest.Of(manifests.Digest, manifests.Error, manifests.Shared), WaitForPods: manifests.HasWorkloads,
	}
}

func links(current *plan.Provider) []plan.Link {
	var links []plan.Link
	if port := current.Debug.MetricsPort; port != 0 {
		url := fmt.Sprintf("%s://localhost:%d/metrics", current.Controller.MetricsScheme, port)
		links = append(links, plan.Link{Name: "metrics", URL: url})
	}
	if port := current.Debug.ProfilerPort; port != 0 {
		links = append(links, plan.Link{Name: "profiler", URL: fmt.Sprintf("http://localhost:%d/debug/pprof", port)})
	}
	return links
}
