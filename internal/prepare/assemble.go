package prepare

import (
	"slices"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// outcomes are the results of all work. The first two are in the order of the enabled providers.
type outcomes struct {
	providers []outcome[renderedProvider]
	templates []outcome[foundTemplates]
	// flavors are the templates that have a path in the settings.
	flavors []outcome[foundTemplates]
	addons  []outcome[rendered]
}

// assemble joins the outcomes into a plan, and decides what depends on several of them.
func (p *Project) assemble(done outcomes, addons []plan.Addon) *plan.Plan {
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
		Findings:  p.Warnings(),
	}
	if result.Cluster.Embedded = p.embedded(); p.embedded() {
		result.Findings = append(result.Findings, p.ignoredOnEmbedded()...)
	}
	var objects [][]summary
	for i, prepared := range done.providers {
		provider, templates := prepared.result.Provider, done.templates[i]
		if provider.Module != nil && len(provider.Downloads) == 0 {
			prepared.watch, templates.watch = nil, nil
		}
		provider.Manifests = prepared.manifests(prepared.result.rendered)
		provider.DefinedIn, provider.Inputs = p.Catalog.Enabled[i].Source(), prepared.watch
		result.Providers = append(result.Providers, provider)
		result.Templates = append(result.Templates, templates.result.Templates...)
		result.Watch = slices.Concat(result.Watch, prepared.watch, templates.watch)
		result.Findings = slices.Concat(result.Findings, prepared.result.Warnings, templates.result.Warnings)
		objects = append(objects, prepared.result.Summaries)
	}
	p.addFlavors(result, done.flavors)
	for i, addon := range addons {
		prepared := done.addons[i]
		addon.Manifests = prepared.manifests(prepared.result)
		result.Addons = append(result.Addons, addon)
		result.Watch = append(result.Watch, prepared.watch...)
		objects = append(objects, prepared.result.Summaries)
	}
	rejectDuplicateProviders(result)
	assignSharedObjects(result, objects)
	makeNamesUnique(result)
	result.Findings = slices.Concat(result.Findings, p.unusedTemplateSettings(result), p.ignoredTemplateKeys(result),
		p.otherMissingVariables(result), p.coreMismatches(result))
	result.Warnings = finding.Texts(result.Findings)
	needsIt := func(m *plan.Manifests) bool { return m.NeedsCertManager }
	if *s.DeployCertManager && !p.embedded() && slices.ContainsFunc(result.AllManifests(), needsIt) {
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
