package session

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ApplyAddon applies an additional kustomization or an observability tool.
func (s *Session) ApplyAddon(ctx context.Context, name string, options ApplyOptions) error {
	i := slices.IndexFunc(s.Plan.Addons, func(addon plan.Addon) bool { return addon.Name == name })
	if i < 0 {
		return errors.Errorf("%q is neither in additional_kustomizations nor in deploy_observability", name)
	}
	addon := s.Plan.Addons[i]
	if addon.Error != "" {
		return errors.Errorf("%s could not be prepared: %s", name, addon.Error)
	}

	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		if err := s.hold(ctx, client, deploy.AddonRecord(name)); err != nil {
			return err
		}
		if addon.Deferred {
			addon.Manifests, err = render.Deferred(ctx, s.dir(), addon)
			if err != nil {
				return err
			}
		}

		// Preparing knows no cluster, and so not the namespace of its context.
		addon.Namespace = client.Namespace()
		objects, err := manifest.ReadFiles(addon.Files...)
		if err != nil {
			return err
		}
		objects, err = deploy.WithLocalCA(ctx, client, s.Plan, addon.Manifests, objects)
		if err != nil {
			return err
		}
		set := deploy.NewSet(s.dir(), deploy.AddonRecord(name), addon.Manifests, objects)
		if err := deploy.Apply(ctx, client, set); err != nil {
			return err
		}
		if err := s.noteApplied(ctx, client, set.Name); err != nil {
			return err
		}

		isFollowed := func(o *manifest.Object) bool { return o.Ref().IsWorkload() && o.GetName() == addon.Workload }
		if i := slices.IndexFunc(objects, isFollowed); i >= 0 {
			objects = objects[i : i+1]
		}
		return printWorkloads(ctx, client, objects, options.Workloads)
	})
}
