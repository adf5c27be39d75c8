package prepare

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// contractOf returns the contract of a Cluster API release.
func contractOf(version string) string {
	for _, since := range []struct{ minor, contract string }{{"v1.11", "v1beta2"}, {"v1.0", "v1beta1"}, {"v0.4", "v1alpha4"}} {
		if semver.Compare(semver.MajorMinor(version), since.minor) >= 0 {
			return since.contract
		}
	}
	return "v1alpha3"
}

// coreMismatches warns of each provider whose go.mod requires another minor version of Cluster API than the core is.
func (p *Project) coreMismatches(result *plan.Plan) (warnings []*finding.Finding) {
	i := slices.IndexFunc(p.Catalog.Enabled, func(d catalog.Definition) bool { return d.Name == catalog.CoreName })
	if i < 0 {
		return nil
	}
	// A core that is not downloaded yet has its version only in its definition, and v0.0 stands for an unknown one.
	core := cmp.Or(result.Providers[i].Version, p.Catalog.Enabled[i].Config.Version)
	if minor := semver.MajorMinor(core); minor == "" || minor == "v0.0" {
		return nil
	}
	for _, current := range result.Providers {
		required := current.CAPIVersion
		if required == "" || semver.MajorMinor(required) == semver.MajorMinor(core) {
			continue
		}
		message := fmt.Sprintf("%s is built with Cluster API %s, but the core is %s", current.Name, required, semver.MajorMinor(core))
		if ours, theirs := contractOf(required), contractOf(core); ours != theirs {
			message += fmt.Sprintf(", whose contract is %s and not %s", theirs, ours)
		}
		warnings = append(warnings, &finding.Finding{Message: message, Cure: "unless you mean that, set capi_version: " + required})
	}
	return warnings
}
