package contract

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
	Name            string
	Served, Storage bool
	Schema          struct{ OpenAPIV3Schema openAPISchema }
	Subresources    struct{ Scale *struct{} }
}

type openAPISchema struct {
	Type       string
	Properties map[string]openAPISchema
	Items      *openAPISchema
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

// typeOf returns the type of the field at a path such as a.b[0].c, or "". isOpen is set if the field is kept without having one.
func (v *crdVersion) typeOf(path string) (schemaType string, isOpen bool) {
	at := v.Schema.OpenAPIV3Schema
	for name := range strings.SplitSeq(path, ".") {
		name, _, isItem := strings.Cut(name, "[")
		next, found := at.Properties[name]
		if !found {
			return "", at.IsOpen
		}
		at = next
		if isItem && at.Items != nil {
			at = *at.Items
		}
	}
	return at.Type, at.Type == ""
}

// has reports whether the API server keeps the field at a path.
func (v *crdVersion) has(path string) bool {
	found, isOpen := v.typeOf(path)
	return found != "" || isOpen
}

// Keeps reports whether a kind is among some CRDs, and stores the field at a path.
func Keeps(objects []*manifest.Object, kind, path string) bool {
	for _, o := range objects {
		var c crd
		if o.Ref().IsCRD() && o.Text("spec", "names", "kind") == kind && o.Get(&c) == nil {
			return slices.ContainsFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Storage && v.has(path) })
		}
	}
	return false
}
