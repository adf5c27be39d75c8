package prepare

import (
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// rejectDuplicateProviders fails a provider that would fight an earlier one for its workload or its place in the inventory.
func rejectDuplicateProviders(p *plan.Plan) {
	owners := map[string]string{}
	for i := range p.Providers {
		current := &p.Providers[i]
		claim := func(what, cure string) {
			if owner, taken := owners[what]; current.Error == "" && taken {
				current.Manifests = plan.Manifests{Name: current.Name, Error: fmt.Sprintf("%s and %s are both %s; %s", owner, current.Name, what, cure)}
				current.Controller = nil
			} else if current.Error == "" {
				owners[what] = current.Name
			}
		}
		if c := current.Controller; c != nil {
			claim(fmt.Sprintf("%s %s/%s", c.Kind, c.Namespace, c.Name), "enable only one of them")
		}
		if current.Type != provider.Other && current.Version != "" && len(current.Downloads) == 0 {
			claim(current.ClusterctlLabel+" in clusterctl's inventory", "enable only one, or give one another `type` or provider label")
		}
	}
}

// share gives each object that several providers ship to the first of them. objects is in the order of AllManifests.
func share(p *plan.Plan, objects [][]summary) {
	type owned struct {
		by     *plan.Manifests
		digest string
	}
	owners := map[string]owned{}
	for i, current := range p.AllManifests() {
		if current.Error != "" {
			continue
		}
		for _, object := range objects[i] {
			placed := object.Ref
			if placed.Namespace == "" && !placed.IsClusterWide() {
				placed.Namespace = current.Namespace
			}
			key := placed.Key()
			owner, taken := owners[key]
			if !taken || owner.by == current {
				owners[key] = owned{current, object.Digest}
				continue
			}
			current.Shared = append(slices.Clip(current.Shared), object.Ref.Key())
			if owner.digest != object.Digest && (!object.Ref.IsCRD() || exactDigest(owner.by, object.Ref) != exactDigest(current, object.Ref)) {
				p.Warnings = append(p.Warnings, fmt.Sprintf("%s and %s both ship %s, and theirs differ; that of %s is applied, so list the one that should win first in enable_providers",
					owner.by.Name, current.Name, object.Ref, owner.by.Name))
			}
		}
	}
}

// exactDigest parses a whole CRD, because a summary's digest also depends on how the schema's text is laid out.
func exactDigest(manifests *plan.Manifests, crd manifest.Ref) string {
	objects, _ := manifest.ReadNamed(crd.Name, manifests.Files...) // They were just written or checked.
	for _, o := range objects {
		if o.Ref().IsCRD() {
			return digestWithoutOwner(o)
		}
	}
	return ""
}
