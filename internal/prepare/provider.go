package prepare

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/variables"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// rendered is what is kept of a set of manifests.
type rendered struct {
	Manifests      plan.Manifests
	Summaries      []summary
	CheckedSchemas []string
	Warnings       []*finding.Finding
}

// renderedProvider is what is kept of a provider.
type renderedProvider struct {
	rendered
	Provider plan.Provider
}

// providerSpec is all of the settings that applies to one provider, and so its cache key.
type providerSpec struct {
	catalog.Definition
	Run       provider.RunMode
	Debug     plan.Debug
	ExtraArgs []string
	BaseImage string
	// Embedded is set if the cluster has no nodes.
	Embedded bool
	// Downloads are the files of its release that are not there yet.
	Downloads []plan.Download
	// Missing are the required variables that have no value.
	Missing []string
}

func (p *Project) prepareProvider(ctx context.Context, store cache.Store, definition catalog.Definition) cache.Outcome[renderedProvider] {
	s := p.Settings
	spec := providerSpec{
		Definition: definition, Run: cmp.Or(definition.Config.Run, s.Run),
		ExtraArgs: s.ExtraArgs[definition.Name], BaseImage: s.BaseImage, Embedded: p.embedded(),
		Missing: variables.Missing(s),
	}
	// The line moves with any edit above it, and changes no output.
	spec.DefinedIn = finding.Position{}
	if debug, found := s.Debug[definition.Name]; found {
		spec.Debug = plan.Debug{
			Port: debug.Port, Continue: *debug.Continue, ProfilerPort: debug.ProfilerPort,
			MetricsPort: debug.MetricsPort, RaceDetector: debug.RaceDetector, AllPackages: debug.AllPackages,
		}
	}
	if spec.Embedded {
		spec.Run = provider.RunHost
	}
	if definition.AwaitsDownload() {
		spec.Downloads = []plan.Download{definition.Download()}
	}
	render := func(j cache.Job, last renderedProvider) (renderedProvider, error) {
		r := &providerRenderer{job: j, spec: spec, dir: p.Dir, required: p.requiredAt}
		err := r.render(ctx, last.CheckedSchemas)
		// Its variables still reach hooks and other controllers while its manifests are broken.
		if err != nil && r.Provider.SecretVariables == nil {
			r.Provider.SecretVariables = last.Provider.SecretVariables
		}
		return r.renderedProvider, err
	}
	return cache.Do(ctx, store, cache.ID{Name: definition.Name, Kind: cache.Provider}, spec, render)
}

// providerRenderer takes one provider from its definition to its files.
type providerRenderer struct {
	job cache.Job
	renderedProvider
	spec providerSpec
	dir  workdir.Dir
	// required returns the place that makes a variable required.
	required func(name string) finding.Position
}

func (r *providerRenderer) warn(message, cure string) {
	r.Warnings = append(r.Warnings, &finding.Finding{Message: r.spec.Name + ": " + message, Cure: cure})
}

func (r *providerRenderer) warnAll(warnings []*finding.Finding) {
	for _, warning := range warnings {
		r.warn(warning.Message, warning.Cure)
	}
}

// UnsetVariable returns the warning about a variable of a provider that has neither a value nor a default.
func UnsetVariable(providerName, name string) *finding.Finding {
	return &finding.Finding{
		Message: fmt.Sprintf("%s: ${%s} has no value and no default, so it is empty", providerName, name),
		Cure:    "set it under kustomize_substitutions in the settings, or in the environment",
	}
}

func (r *providerRenderer) render(ctx context.Context, checkedSchemas []string) error {
	spec, config := r.spec, r.spec.Config
	r.Manifests.Name = spec.Name
	r.Provider = plan.Provider{
		Label: cmp.Or(config.Label, spec.Name), Context: spec.Context, Debug: spec.Debug, Downloads: spec.Downloads,
		Module: spec.Module,
	}
	if err := r.planBuild(); err != nil {
		return err
	}
	if len(spec.Downloads) > 0 {
		r.job.Inputs.Watch(spec.Downloads[0].Path)
		r.Manifests.NeedsCertManager = spec.Module == nil
		return r.checkRequired()
	}

	var loaded source
	var err error
	deployed := *cmp.Or(config.ApplyProviderYAML, new(true))
	if deployed {
		if loaded, err = loadSource(ctx, spec.Definition, r.job.Inputs, checkedSchemas); err != nil {
			return err
		}
	}
	objects, used, err := loaded.substitute(r.job.Inputs)
	r.useVariables(used.all)
	if err := cmp.Or(r.checkRequired(), err); err != nil {
		return err
	}
	r.CheckedSchemas = loaded.Schemas.Names()
	unset := slices.Compact(slices.Sorted(slices.Values(append(used.unset, r.Provider.UnsetVariables...))))
	r.Provider.UnsetVariables, r.Provider.SecretVariables = unset, used.inSecrets
	for _, name := range unset {
		r.Warnings = append(r.Warnings, UnsetVariable(spec.Name, name))
	}
	if err := r.writeUnsetFields(used.unsetFields); err != nil {
		return err
	}
	additional, err := r.readAdditional()
	if err != nil {
		return err
	}
	all := slices.Concat(objects, additional)
	r.Manifests.Namespace = cmp.Or(helmNamespace(spec.Definition), namespaceOf(all))
	r.summarize(objects, additional)
	r.classify(all, len(objects), deployed)
	r.warnOfIdleKeys()

	applied, err := r.patchController(all, deployed)
	if err != nil {
		return err
	}
	r.Manifests.NeedsCertManager = needsCertManager(applied)
	if spec.Embedded {
		r.warnAll(withoutNodes(all, r.Provider.Controller))
		// There is no cert-manager, and no pod to wait for. The host's runner sees to a controller's Certificates.
		r.Manifests.HasWorkloads = false
		if r.Provider.Controller == nil {
			objects = manifest.Without(objects, manifest.Ref.IsCertManagers)
		}
	}
	if deployed {
		if objects, err = r.register(objects); err != nil {
			return err
		}
		path := cache.ID{Name: spec.Name, Kind: cache.Provider}.YAML(r.dir)
		if err := r.writeObjects(r.job, path, objects, loaded.Schemas.Map(subst.Unescape)); err != nil {
			return err
		}
	}
	if len(additional) > 0 {
		return r.writeObjects(r.job, cache.ID{Name: spec.Name, Kind: cache.Additional}.YAML(r.dir), additional, nil)
	}
	return nil
}

func (r *providerRenderer) readAdditional() ([]*manifest.Object, error) {
	var objects []*manifest.Object
	config := r.spec.Config
	listed := slices.Concat(config.AdditionalUncategorizedResources, config.AdditionalResources)
	for _, path := range r.spec.Paths(listed, r.job.Inputs) {
		text, err := r.job.Inputs.ReadText(path, userfile.MaxManifest)
		if errors.As(err, new(*fs.PathError)) {
			return nil, finding.New(finding.Position{File: path}, "this additional resource cannot be read",
				"generate it, or correct the path in the provider's config")
		} else if err != nil {
			return nil, err
		}
		parsed, err := manifest.Parse(path, text)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// namespaceOf returns the main namespace of some objects. It prefers a workload's, since manifests may hold several
// Namespaces or none.
func namespaceOf(objects []*manifest.Object) string {
	var ofWorkload, declared, ofAny string
	for _, o := range objects {
		ofAny = cmp.Or(ofAny, o.GetNamespace())
		if o.Ref().IsWorkload() {
			ofWorkload = cmp.Or(ofWorkload, o.GetNamespace())
		} else if o.Ref().IsNamespace() {
			declared = cmp.Or(declared, o.GetName())
		}
	}
	return cmp.Or(ofWorkload, declared, ofAny, "default")
}
