package prepare

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/templates"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/variables"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// outcomes are the results of all work. The first two are in the order of the enabled providers.
type outcomes struct {
	providers []cache.Outcome[render.Result]
	templates []cache.Outcome[templates.Found]
	// flavors are the templates that have a path in the settings.
	flavors []cache.Outcome[templates.Found]
	addons  []cache.Outcome[render.Set]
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
	var objects [][]render.Summary
	for i, prepared := range done.providers {
		current, found := prepared.Result.Provider, done.templates[i]
		if current.Module != nil && len(current.Downloads) == 0 {
			prepared.Watch, found.Watch = nil, nil
		}
		current.Manifests = manifestsOf(prepared.Result.Set.Manifests, prepared.Cached, prepared.Err)
		current.DefinedIn, current.Inputs = p.Catalog.Enabled[i].Source(), prepared.Watch
		result.Providers = append(result.Providers, current)
		result.Templates = append(result.Templates, found.Result.Templates...)
		result.Watch = slices.Concat(result.Watch, prepared.Watch, found.Watch)
		result.Findings = slices.Concat(result.Findings, prepared.Result.Warnings, found.Result.Warnings)
		objects = append(objects, prepared.Result.Set.Summaries)
	}
	addFlavors(result, done.flavors)
	for i, addon := range addons {
		prepared := done.addons[i]
		addon.Manifests = manifestsOf(prepared.Result.Manifests, prepared.Cached, prepared.Err)
		result.Addons = append(result.Addons, addon)
		result.Watch = append(result.Watch, prepared.Watch...)
		objects = append(objects, prepared.Result.Summaries)
	}
	rejectDuplicateProviders(result)
	assignSharedObjects(result, objects)
	makeNamesUnique(result)
	othersMayExist := p.Catalog.HasDisabled() || slices.ContainsFunc(result.Providers, isIncomplete)
	result.Findings = slices.Concat(result.Findings, templates.IgnoredSettings(s, result.Templates, othersMayExist),
		otherMissingVariables(s, result), p.coreMismatches(result))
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

// manifestsOf returns what the plan says of some manifests, given how their rendering went.
func manifestsOf(rendered plan.Manifests, cached bool, err error) plan.Manifests {
	if err != nil {
		return failedManifests(rendered.Name, err)
	}
	rendered.Cached = cached
	return rendered
}

// failedManifests returns the manifests of a provider or an addon that could not be prepared.
func failedManifests(name string, cause error) plan.Manifests {
	if public := redact.URLs(cause.Error()); public != cause.Error() {
		cause = errors.New(public)
	}
	return plan.Manifests{Name: name, Error: cause.Error(), Cause: cause}
}

// addFlavors adds the flavors to the plan. Each replaces a template of its name that was found in a folder.
func addFlavors(result *plan.Plan, flavors []cache.Outcome[templates.Found]) {
	for _, done := range flavors {
		flavor := done.Result.Templates[0]
		result.Templates = slices.DeleteFunc(result.Templates, func(t plan.Template) bool {
			return t.Provider == flavor.Provider && t.Flavor == flavor.Flavor && t.ClusterClass == flavor.ClusterClass
		})

		result.Templates = append(result.Templates, flavor)
		result.Watch = append(result.Watch, done.Watch...)
		result.Findings = append(result.Findings, done.Result.Warnings...)
	}
}

// isIncomplete reports whether a provider has failed or awaits a download, so that its templates may be missing.
func isIncomplete(p plan.Provider) bool { return p.Error != "" || len(p.Downloads) > 0 }

// otherMissingVariables warns of the required variables that have no value and that no provider uses.
func otherMissingVariables(s *settings.Settings, result *plan.Plan) []*finding.Finding {
	missing := slices.DeleteFunc(variables.Missing(s), func(name string) bool {
		return slices.ContainsFunc(result.Providers, func(current plan.Provider) bool {
			return slices.Contains(current.MissingVariables, name)
		})
	})
	if len(missing) == 0 {
		return nil
	}

	message := "these required variables have no value, so what uses them will fail: " + strings.Join(missing, ", ")
	return []*finding.Finding{finding.New(variables.RequiredAt(s, missing[0]), message, variables.RequiredCure)}
}
