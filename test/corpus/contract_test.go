//go:build corpus

package corpus

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func TestOnlyTrueBreachesOfContractAreFound(t *testing.T) {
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
		for _, breach := range contract.Breaches(objects, prepared.Type, prepared.Contract) {
			found = append(found, breach.Kind+" "+breach.Rule)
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

	fixture.Equal(t, found, nil)
}
