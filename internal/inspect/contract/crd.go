package contract

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// labelPrefix starts the label with which a CRD claims a contract. Its value is the CRD's versions that keep it.
const labelPrefix = manifest.ClusterGroup + "/"

// crd is a CRD as the rules see it.
type crd manifest.CRD

// claim returns the newest contract that the CRD has a label for, which is the one that the core goes by, or "".
func (c *crd) claim() string {
	for _, contract := range []string{v1beta2, v1beta1} {
		if c.Metadata.Labels[labelPrefix+contract] != "" {
			return contract
		}
	}
	return ""
}

// claimedVersions returns the versions in the label of its claim, the oldest first. The core uses the last.
func (c *crd) claimedVersions() []string {
	names := strings.Split(c.Metadata.Labels[labelPrefix+c.claim()], "_")
	return slices.SortedFunc(slices.Values(names), version.CompareKubeAwareVersionStrings)
}

// version returns one of the CRD's versions, or nil.
func (c *crd) version(name string) *manifest.CRDVersion {
	if i := slices.IndexFunc(c.Spec.Versions, func(v manifest.CRDVersion) bool { return v.Name == name }); i >= 0 {
		return &c.Spec.Versions[i]
	}
	return nil
}

// Keeps reports whether a kind is among some CRDs, and stores the field at a path.
func Keeps(objects []*manifest.Object, kind, path string) bool {
	for _, o := range objects {
		var c crd
		if o.Ref().IsCRD() && o.Text("spec", "names", "kind") == kind && o.Get(&c) == nil {
			return slices.ContainsFunc(c.Spec.Versions, func(v manifest.CRDVersion) bool { return v.Storage && v.Has(path) })
		}
	}
	return false
}
