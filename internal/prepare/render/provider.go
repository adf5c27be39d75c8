package render

import (
	"cmp"
	"context"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Result is what is kept of a rendered provider.
type Result struct {
	// Provider is its entry in the plan, without the manifests. Those are in Set.
	Provider plan.Provider
	Set      Set
	Warnings []*finding.Finding
	// CalledServices are the Services that its webhooks call, each with an object that names it.
	CalledServices map[string]manifest.Ref
}

// Provider renders a provider, unless its last result still holds.
func Provider(ctx context.Context, store cache.Store, s *settings.Settings, d catalog.Definition) cache.Outcome[Result] {
	spec, id := newProviderSpec(s, d), cache.ID{Name: d.Name, Kind: cache.Provider}
	return cache.Do(ctx, store, id, spec, func(job cache.Job, last Result) (Result, error) {
		r := renderer{job: job, dir: store.Dir, spec: spec}
		err := r.render(ctx, last.Set.CheckedSchemas)

		// Its secrets must stay masked while its manifests are broken, since they still reach hooks and other controllers.
		if err != nil && r.result.Provider.SecretVariables == nil {
			r.result.Provider.SecretVariables = last.Provider.SecretVariables
		}
		return r.result, err
	})
}

// renderer runs the steps of rendering one provider in order, and collects their results.
type renderer struct {
	job    cache.Job
	dir    workdir.Dir
	spec   providerSpec
	result Result
}

// warnFunc takes a warning about the provider that is being rendered.
type warnFunc func(message, fix string)

func (warn warnFunc) all(warnings []*finding.Finding) {
	for _, warning := range warnings {
		warn(warning.Message, warning.Cure)
	}
}

func (r *renderer) warn(message, fix string) {
	r.result.Warnings = append(r.result.Warnings, &finding.Finding{Message: r.spec.Name + ": " + message, Cure: fix})
}

// render fills in the result. After an error, the result holds what the earlier steps found.
func (r *renderer) render(ctx context.Context, checkedSchemas []string) error {
	spec, planned, set := r.spec, &r.result.Provider, &r.result.Set
	set.Manifests.Name = spec.Name
	*planned = plan.Provider{
		Label: cmp.Or(spec.Config.Label, spec.Name), Context: spec.Context, Debug: spec.Debug, Downloads: spec.Downloads,
		TemplateDownloads: spec.Templates, Module: spec.Module,
	}

	// The build comes first, so that a provider whose manifests fail keeps its build resource.
	if err := r.planBuild(); err != nil {
		return err
	}

	// A release that is not downloaded yet has no manifests. Its arrival makes this result stale.
	if len(spec.Downloads) > 0 {
		r.job.Inputs.Watch(spec.Downloads[0].Path)
		set.Manifests.NeedsCertManager = spec.Module == nil
		return checkRequired(spec, planned)
	}

	own, schemas, err := r.loadOwn(ctx, checkedSchemas)
	if err != nil {
		return err
	}
	additional, err := readAdditional(spec.Definition, r.job.Inputs)
	if err != nil {
		return err
	}

	// The objects are described as they are shipped, before any is patched.
	all := slices.Concat(own, additional)
	set.Manifests.Namespace = cmp.Or(helmNamespace(spec.Definition), namespaceOf(all))
	set.summarize(own, additional)
	planned.Classification = classify(spec, r.job.Inputs, own, all, r.warn)
	r.result.CalledServices = workload.CalledServices(all)
	warnOfIgnoredKeys(spec, planned.Build != nil, r.warn)

	if err := r.patch(all); err != nil {
		return err
	}

	// An embedded cluster has no pod to wait for.
	if spec.Embedded {
		warnOfWorkloadsThatNeverRun(all, planned.Controller, r.warn)
		set.Manifests.HasWorkloads = false
	}

	return r.write(own, additional, schemas)
}

// planBuild gives the provider its Build, if it is built from source.
func (r *renderer) planBuild() error {
	spec, planned := r.spec, &r.result.Provider
	hasSource := spec.Config.Image != "" || spec.BuiltIn
	isRelease := spec.Components.Path != ""
	if !hasSource || isRelease {
		return nil
	}

	err := repo.Planner{
		Name: spec.Name, Context: spec.Context, Config: spec.Config, Resolver: spec.Definition,
		ImageFilesAt: spec.KeyAt["image_files"], Run: spec.Run, BaseImage: spec.BaseImage,
		Job: r.job, Dir: r.dir, Warn: r.warn,
	}.Plan(planned)
	if len(planned.Variables) > 0 {
		useVariables(planned, nil, spec.Missing)
	}
	return err
}

// loadOwn returns the provider's own objects with their variables filled in, and the schemas that were cut out of them.
func (r *renderer) loadOwn(ctx context.Context, checkedSchemas []string) ([]*manifest.Object, kustomize.Schemas, error) {
	spec, planned := r.spec, &r.result.Provider
	var loaded source
	if spec.deployed() {
		var err error
		loaded, err = loadSource(ctx, spec.Definition, r.job.Inputs, checkedSchemas)
		if err != nil {
			return nil, nil, err
		}
	}

	// A required variable with no value is reported first, since it may be why the substitution failed.
	objects, used, err := loaded.substitute(r.job.Inputs)
	useVariables(planned, used.all, spec.Missing)
	if missing := checkRequired(spec, planned); missing != nil {
		return nil, nil, missing
	}
	if err != nil {
		return nil, nil, err
	}
	r.result.Set.CheckedSchemas = loaded.Schemas.Names()

	// The unset variables of the manifests join those of the linker flags.
	unset := slices.Compact(slices.Sorted(slices.Values(append(used.unset, planned.UnsetVariables...))))
	planned.UnsetVariables, planned.SecretVariables = unset, used.inSecrets
	for _, name := range unset {
		r.result.Warnings = append(r.result.Warnings, UnsetVariable(spec.Name, name))
	}

	err = writeUnsetFields(r.job, r.dir.UnsetFields(spec.Name), used.unsetFields)
	return objects, loaded.Schemas.Map(subst.Unescape), err
}

// patch changes the objects in place, so that the controller runs the built binary.
func (r *renderer) patch(objects []*manifest.Object) error {
	spec, planned, manifests := r.spec, &r.result.Provider, &r.result.Set.Manifests
	controller, found, err := findController(spec, planned.Build, r.job.Inputs, objects, r.warn)
	if err != nil {
		return err
	}
	workload.PatchWebhooks(objects, found && spec.Debug.Port != 0)

	applied := objects
	if found {
		releasedImage, electsLeader := controller.Image, controller.ElectsLeader()
		planned.Build.Image = cmp.Or(planned.Build.Image, workload.Repository(releasedImage))
		manifests.Namespace = cmp.Or(controller.Object.GetNamespace(), manifests.Namespace)
		var served workload.Webhooks
		served.Services, served.Port = controller.WebhookServices(objects, manifests.Namespace, planned.Type == provider.RuntimeExtension)
		served.Paths = controller.RequiredPaths(objects, served.Services, spec.ExtraArgs)

		applied = r.patchController(controller, served, objects)
		planned.Controller = planController(controller, releasedImage, manifests.Namespace, spec, objects)
		planned.Controller.WebhookServices, planned.Controller.WebhookPort = served.Services, served.Port
		planned.Controller.WebhookPaths, planned.Controller.ElectsLeader = served.Paths, electsLeader
	}
	manifests.NeedsCertManager = needsCertManager(applied)
	return nil
}

// patchController changes the controller's workload for the place where it runs, and returns those of the objects that
// will be applied.
func (r *renderer) patchController(controller workload.Container, served workload.Webhooks, objects []*manifest.Object) []*manifest.Object {
	spec, warn := r.spec, warnFunc(r.warn)
	if spec.Run == provider.RunHost {
		warn.all(controller.PatchForHost(spec.ExtraArgs))
		return workload.WithoutHostCertificates(objects, controller)
	}

	warn.all(controller.PatchForPod(workload.PodOptions{
		Image: r.result.Provider.Build.Image, ExtraArgs: spec.ExtraArgs, Debug: spec.Debug,
		Webhooks: served, ConfigDigest: configDigest(objects),
	}))
	return objects
}

// write writes the provider's own objects with its entry for clusterctl's inventory, and then the additional ones.
func (r *renderer) write(own, additional []*manifest.Object, schemas kustomize.Schemas) (err error) {
	spec, planned, set := r.spec, &r.result.Provider, &r.result.Set
	if spec.deployed() {
		planned.Version, planned.Contract, err = versionOf(spec.Definition, planned.Type, r.job.Inputs, r.warn)
		if err != nil {
			return err
		}
		own = manifest.AddToInventory(own, planned.Classification, set.Manifests.Namespace, planned.Version)

		path := cache.ID{Name: spec.Name, Kind: cache.Provider}.YAML(r.dir)
		if err := set.writeObjects(r.job, path, own, schemas); err != nil {
			return err
		}
	}

	if len(additional) == 0 {
		return nil
	}
	return set.writeObjects(r.job, cache.ID{Name: spec.Name, Kind: cache.Additional}.YAML(r.dir), additional, nil)
}
