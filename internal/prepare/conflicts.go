package prepare

import (
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// rejectDuplicateProviders fails a provider that has an earlier one's workload, or its place in the inventory.
func rejectDuplicateProviders(p *plan.Plan) {
	owners := map[string]string{}
	for i := range p.Providers {
		current := &p.Providers[i]
		claim := func(what, fix string) {
			if owner, taken := owners[what]; current.Error == "" && taken {
				message := fmt.Sprintf("%s and %s are both %s", owner, current.Name, what)
				current.Manifests = failedManifests(current.Name, &finding.Finding{Message: message, Cure: fix})
				current.Controller = nil
			} else if current.Error == "" {
				owners[what] = current.Name
			}
		}
		if c := current.Controller; c != nil {
			claim(fmt.Sprintf("%s %s/%s", c.Kind, c.Namespace, c.Name), "enable only one of them")
		}
		if current.Type != provider.Other && current.Version != "" && len(current.Downloads) == 0 {
			claim(current.ClusterctlLabel+" in clusterctl's inventory",
				"enable only one, or give one another `type` or provider label")
		}
	}
}

// assignSharedObjects gives each object that several providers ship to the first of them. objects is in the order of
// AllManifests.
func assignSharedObjects(p *plan.Plan, objects [][]render.Summary) {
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
			// Two CRDs whose summaries differ may still be the same, with their schemas laid out differently.
			if owner.digest == object.Digest {
				continue
			}
			if object.Ref.IsCRD() && render.CRDDigest(owner.by, object.Ref) == render.CRDDigest(current, object.Ref) {
				continue
			}
			p.Findings = append(p.Findings, &finding.Finding{
				Message: fmt.Sprintf("%s and %s both ship %s, and theirs differ", owner.by.Name, current.Name, object.Ref),
				Cure: fmt.Sprintf("that of %s is applied, so list the one that should win first in enable_providers",
					owner.by.Name),
			})
		}
	}
}
