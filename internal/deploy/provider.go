package deploy

import (
	"context"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ProviderRecord returns the name under which a provider is applied.
func ProviderRecord(name string) string { return "provider/" + name }

// AddonRecord returns the name under which an additional kustomization or an observability tool is applied.
func AddonRecord(name string) string { return "addon/" + name }

// CertManagerRecord is the name under which cert-manager is applied.
const CertManagerRecord = "cert-manager"

// LateRecord returns the name of the set that waits for a provider's controller.
func LateRecord(name string) string { return ProviderRecord(name) + lateSuffix }

const lateSuffix = "/late"

// NewSet returns the set of a provider's or an addon's objects.
func NewSet(dir workdir.Dir, record string, manifests plan.Manifests, objects []*manifest.Object) Set {
	return Set{
		Name: record, Dir: dir, Objects: objects,
		Namespace: manifests.Namespace, Shared: manifests.Shared, CRDDigest: manifests.CRDDigest,
	}
}

// ProviderSets splits a provider's objects into those that are applied before its controller is ready, and the rest.
func ProviderSets(dir workdir.Dir, provider *plan.Provider, objects []*manifest.Object) (early, late Set) {
	before, after := splitLate(objects)
	early = NewSet(dir, ProviderRecord(provider.Name), provider.Manifests, before)
	late = NewSet(dir, LateRecord(provider.Name), provider.Manifests, after)
	early.Rest, late.Rest = after, before
	files.ReadJSON(dir.UnsetFields(provider.Name), &early.Unset)
	late.Unset = early.Unset
	return early, late
}

// ApplyInOrder applies the two sets of ProviderSets, and calls wait between them.
func ApplyInOrder(ctx context.Context, client *kube.Client, early, late Set, wait func() error) error {
	if err := Apply(ctx, client, early); err != nil {
		return err
	}
	if err := wait(); err != nil {
		return err
	}
	return Apply(ctx, client, late)
}
