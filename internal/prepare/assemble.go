package prepare

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/template/discover"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// outcomes are the results of all work. The first two are in the order of the enabled providers.
type outcomes struct {
	providers []cache.Outcome[render.Result]
	templates []cache.Outcome[discover.Found]
	// flavors are the templates that have a path in the settings.
	flavors []cache.Outcome[discover.Found]
	addons  []cache.Outcome[render.Set]
}

// summaries returns the objects of each provider and then of each addon, which is the order of a plan's AllManifests.
func (o outcomes) summaries() (objects [][]render.Summary) {
	for _, rendered := range o.providers {
		objects = append(objects, rendered.Result.Set.Summaries)
	}
	for _, rendered := range o.addons {
		objects = append(objects, rendered.Result.Summaries)
	}
	return objects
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
			BuildEngine: string(command.ChooseEngine(s.BuildEngine)), HostAddress: s.HostAddress, ApplyTimeout: s.ApplyTimeout,
			Embedded: p.embedded(),
		},
		Providers: []plan.Provider{},
		Watch:     p.Watch(),
		Findings:  p.Warnings(),
	}
	for _, ignored := range s.Check.Ignore {
		result.Ignored = append(result.Ignored, plan.Ignored(ignored))
	}
	if p.embedded() {
		result.Findings = append(result.Findings, p.ignoredOnEmbedded()...)
	}

	for i, definition := range p.Catalog.Enabled {
		addProvider(result, definition, done.providers[i], done.templates[i])
	}
	listTemplatesOnce(result, s)
	addFlavors(result, done.flavors)
	for i, addon := range addons {
		addAddon(result, addon, done.addons[i])
	}

	// Each part was rendered alone, so two of them may claim the same workload, object or name.
	rejectDuplicateProviders(result)
	assignSharedObjects(result, done.summaries())
	makeNamesUnique(result)

	clusterctlFile, clusterctlMistakes := templatevars.CheckClusterctl(s, result.Templates)
	if clusterctlFile != "" {
		result.Watch = append(result.Watch, clusterctlFile)
	}

	othersMayExist := p.Catalog.HasDisabled() || slices.ContainsFunc(result.Providers, isIncomplete)
	result.Findings = slices.Concat(result.Findings, discover.IgnoredSettings(s, result.Templates, othersMayExist),
		otherMissingVariables(s, result), p.coreMismatches(result), clusterctlMistakes, missingServices(result, done))

	result.CertManager = planCertManager(s, result)
	tilt.AddResources(result, s, p.Catalog.Enabled)

	slices.Sort(result.Watch)
	result.Watch = slices.Compact(result.Watch)
	return result
}

// addProvider adds a provider and its templates to the plan.
func addProvider(
	result *plan.Plan, d catalog.Definition, rendered cache.Outcome[render.Result], found cache.Outcome[discover.Found],
) {
	current := rendered.Result.Provider
	// The files of a Go module that has been downloaded never change, so they are not watched.
	if current.Module != nil && len(current.Downloads) == 0 {
		rendered.Watch, found.Watch = nil, nil
	}

	// The search for the main package lists cmd. Tilt would watch all below it, and load again on each save.
	if commands := filepath.Join(d.Context, repo.CommandsFolder); !errors.As(rendered.Err, new(repo.UnclearMainError)) {
		rendered.Watch = slices.DeleteFunc(slices.Clone(rendered.Watch), func(path string) bool { return path == commands })
	}

	current.Manifests = manifestsOf(rendered.Result.Set.Manifests, rendered.Cached, rendered.Err)
	current.DefinedIn, current.Inputs = d.Source(), rendered.Watch

	result.Providers = append(result.Providers, current)
	result.Templates = append(result.Templates, found.Result.Templates...)
	result.Watch = slices.Concat(result.Watch, rendered.Watch, found.Watch)
	result.Findings = slices.Concat(result.Findings, rendered.Result.Warnings)
	for _, warning := range found.Result.Warnings {
		// Another provider may have found the same template.
		if !slices.ContainsFunc(result.Findings, func(other *finding.Finding) bool { return *other == *warning }) {
			result.Findings = append(result.Findings, warning)
		}
	}
}

// listTemplatesOnce gives a template that several providers have found to one of them: the first whose folder holds
// it, or else the first. A provider keeps what its template_dirs name.
func listTemplatesOnce(result *plan.Plan, s *settings.Settings) {
	isAtHome := func(t plan.Template) bool { return files.IsWithin(t.File, result.Provider(t.Provider).Context) }
	owners := map[string]plan.Template{}
	for _, template := range result.Templates {
		owner, isTaken := owners[template.File]
		hasBetterClaim := isTaken && isAtHome(template) && !isAtHome(owner)
		if !isTaken || hasBetterClaim {
			owners[template.File] = template
		}
	}

	result.Templates = slices.DeleteFunc(result.Templates, func(t plan.Template) bool {
		return owners[t.File].Provider != t.Provider && s.TemplateDirs[t.Provider] == nil
	})
}

func addAddon(result *plan.Plan, addon plan.Addon, rendered cache.Outcome[render.Set]) {
	addon.Manifests = manifestsOf(rendered.Result.Manifests, rendered.Cached, rendered.Err)
	result.Addons = append(result.Addons, addon)
	result.Watch = append(result.Watch, rendered.Watch...)
}

// planCertManager returns the cert-manager to install, or nil if none is needed or wanted.
func planCertManager(s *settings.Settings, result *plan.Plan) *plan.CertManager {
	needsIt := func(m *plan.Manifests) bool { return m.NeedsCertManager }
	if !*s.DeployCertManager || result.Cluster.Embedded || !slices.ContainsFunc(result.AllManifests(), needsIt) {
		return nil
	}
	return &plan.CertManager{
		Version: s.CertManagerVersion, PreloadImages: *s.PreloadImages,
		Manifest: release.CertManager(s).Locate(s.CertManagerVersion, "cert-manager.yaml"),
	}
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
func addFlavors(result *plan.Plan, flavors []cache.Outcome[discover.Found]) {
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
	missing := slices.DeleteFunc(render.MissingVariables(s), func(name string) bool {
		forTemplates := templatevars.New(plan.Template{Variables: []plan.Variable{{Name: name}}}, s, nil)
		return forTemplates.Clusterctl.Variables[name] != "" || slices.ContainsFunc(result.Providers, func(current plan.Provider) bool {
			return slices.Contains(current.MissingVariables, name)
		})
	})
	if len(missing) == 0 {
		return nil
	}

	message := "these required variables have no value, so what uses them will fail: " + strings.Join(missing, ", ")
	return []*finding.Finding{finding.New(render.RequiredAt(s, missing[0]), message, render.RequiredFix)}
}
