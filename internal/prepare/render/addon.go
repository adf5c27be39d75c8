package render

import (
	"context"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// AddonID identifies an addon's files.
func AddonID(addon plan.Addon) cache.ID {
	if addon.Deferred {
		return cache.ID{Name: addon.Name, Kind: cache.Observability}
	}
	return cache.ID{Name: addon.Name, Kind: cache.Kustomization}
}

// Addon renders an addon, unless its last result still holds or it is left for Deferred.
func Addon(ctx context.Context, store cache.Store, s *settings.Settings, addon plan.Addon) cache.Outcome[Set] {
	if addon.Deferred {
		return cache.Outcome[Set]{Result: Set{Manifests: addon.Manifests}}
	}
	return cache.Do(ctx, store, AddonID(addon), addon.Dir, func(job cache.Job, last Set) (Set, error) {
		return buildAddon(ctx, job, store.Dir, addon, kustomize.Request{
			Key: "additional_kustomizations." + addon.Name, CheckedSchemas: last.CheckedSchemas,
			Position: s.Position("additional_kustomizations", addon.Name),
		})
	})
}

// Deferred renders an addon that preparing left for later, because that pulls charts. It uses no cache.
func Deferred(ctx context.Context, dir workdir.Dir, addon plan.Addon) (plan.Manifests, error) {
	set, err := buildAddon(ctx, cache.NewJob(nil), dir, addon, kustomize.Request{Key: "deploy_observability"})
	return set.Manifests, err
}

// buildAddon builds an addon's kustomization. Like upstream it substitutes nothing, since dashboards and scripts are
// full of ${...}.
func buildAddon(ctx context.Context, job cache.Job, dir workdir.Dir, addon plan.Addon, request kustomize.Request) (Set, error) {
	set := Set{Manifests: plan.Manifests{Name: addon.Name}}
	request.Dir, request.Flags, request.Inputs = addon.Dir, kustomize.AddonFlags, job.Inputs
	built, err := kustomize.Build(ctx, request)
	if err != nil {
		return set, err
	}
	objects, err := manifest.ParsePrinted(built.Documents)
	if err != nil {
		return set, err
	}

	set.CheckedSchemas = built.Schemas.Names()
	// As with kubectl, the namespaces that some objects declare or use say nothing of those that name none.
	set.Manifests.Namespace = "default"
	set.Manifests.NeedsCertManager = needsCertManager(objects)
	set.summarize(objects, nil)

	workload.PatchWebhooks(objects, false)
	err = set.writeObjects(job, AddonID(addon).YAML(dir), objects, built.Schemas)
	return set, err
}
