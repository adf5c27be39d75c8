package prepare

import (
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (p *Project) assemble(providers []outcome[renderedProvider], templates []outcome[foundTemplates], addons []plan.Addon, renderedAddons []outcome[rendered]) *plan.Plan {
	s := p.Settings
	result := &plan.Plan{
		FormatVersion: plan.FormatVersion,
		Dir:           string(p.Dir),
		SettingsFile:  s.Path,
		Cluster: plan.Cluster{
			AllowedContexts: s.AllowedContexts, KindName: s.KindClusterName, DefaultRegistry: s.DefaultRegistry,
			BuildEngine: string(engine.Choose(s.BuildEngine)), HostAddress: s.HostAddress, ApplyTimeout: s.ApplyTimeout,
		},
		Providers: []plan.Provider{},
		Watch:     p.Watch(),
		Warnings:  p.Warnings(),
	}
	var objects [][]summary
	for i, prepared := range providers {
		provider := prepared.result.Provider
		provider.Manifests = prepared.manifests(prepared.result.rendered)
		provider.DefinedIn, provider.Inputs = p.Catalog.Enabled[i].DefinedIn, prepared.watch
		result.Providers = append(result.Providers, provider)
		result.Templates = append(result.Templates, templates[i].result.Templates...)
		result.Watch = slices.Concat(result.Watch, prepared.watch, templates[i].watch)
		result.Warnings = slices.Concat(result.Warnings, prepared.result.Warnings, templates[i].result.Warnings)
		objects = append(objects, prepared.result.Summaries)
	}
	for i, addon := range addons {
		addon.Manifests = renderedAddons[i].manifests(renderedAddons[i].result)
		result.Addons = append(result.Addons, addon)
		result.Watch = append(result.Watch, renderedAddons[i].watch...)
		objects = append(objects, renderedAddons[i].result.Summaries)
	}
	rejectDuplicateProviders(result)
	share(result, objects)
	makeNamesUnique(result)
	result.Warnings = append(result.Warnings, p.unusedTemplateSettings(result)...)
	if *s.DeployCertManager && slices.ContainsFunc(result.AllManifests(), func(m *plan.Manifests) bool { return m.NeedsCertManager }) {
		result.CertManager = &plan.CertManager{
			Version: s.CertManagerVersion, PreloadImages: *s.PreloadImages,
			Manifest: release.CertManager(s).Locate(s.CertManagerVersion, "cert-manager.yaml"),
		}
	}
	tilt.AddResources(result, s, p.Catalog.Enabled)
	slices.Sort(result.Watch)
	result.Watch = slices.Compact(result.Watch)
	return result
}
