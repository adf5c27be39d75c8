//go:build corpus

package corpus

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func TestOnlyTrueFaultsAreFoundInTheFiles(t *testing.T) {
	var found []string
	for _, r := range rows(t) {
		if r.outcome != "ok" {
			continue
		}
		p, err := prepareRow(t, corpus(r.repo), r.provider)
		fixture.Check(t, err)
		prepared := p.Provider(r.provider)
		objects, err := manifest.ReadFiles(prepared.Files...)
		fixture.Check(t, err)
		checker := check.Checker{Controllers: func() map[string]check.Controller { return nil }}
		findings, _, err := checker.Look(t.Context(), check.Subject{Providers: p.Providers, Templates: p.Templates})
		fixture.Check(t, err)
		for _, each := range findings {
			t.Log(each.Error())
			found = append(found, fmt.Sprint(r.provider, " ", cmp.Or(each.Rule, each.Check), " ", each.Object))
		}

		// A provider of these types has no breach only because its kinds were read and found right.
		if prepared.Type == provider.Infrastructure || prepared.Type == provider.Bootstrap || prepared.Type == provider.ControlPlane {
			for _, o := range objects {
				o.Set("Cluster", "spec", "scope")
			}
			if len(contract.Breaches(objects, prepared.Type, prepared.Contract)) == 0 {
				t.Errorf("no kind of %s was found to have a role", r.provider)
			}
		}
	}

	// Its CRDs are labelled only for v1beta1, under which the core reads a map, and its failure domains are a list.
	fixture.Equal(t, found, []string{"kubevirt fields KubevirtCluster"})
}
