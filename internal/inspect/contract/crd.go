package check

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// labelPrefix starts the label with which a CRD claims a contract. Its value is the CRD's versions that keep it.
const labelPrefix = manifest.ClusterGroup + "/"

// crd is what the rules read of a CustomResourceDefinition.
type crd struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Group, Scope string
		Names        struct{ Kind, ListKind, Plural string }
		Versions     []crdVersion
	}
}

type crdVersion struct {
	Name         string
	Served       bool
	Schema       struct{ OpenAPIV3Schema openAPISchema }
	Subresources struct{ Scale *struct{} }
}

type openAPISchema struct {
	Type       string
	Properties map[string]openAPISchema
	// IsOpen is set if the API server keeps fields that the schema does not name.
	IsOpen bool `json:"x-kubernetes-preserve-unknown-fields"`
}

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
func (c *crd) version(name string) *crdVersion {
	if i := slices.IndexFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Name == name }); i >= 0 {
		return &c.Spec.Versions[i]
	}
	return nil
}

// typeOf returns the type of the field at a dotted path, or "". isOpen is set if the field is kept without having one.
func (v *crdVersion) typeOf(path string) (schemaType string, isOpen bool) {
	at := v.Schema.OpenAPIV3Schema
	for name := range strings.SplitSeq(path, ".") {
		next, found := at.Properties[name]
		if !found {
			return "", at.IsOpen
		}
		at = next
	}
	return at.Type, at.Type == ""
}
