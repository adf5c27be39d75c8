package manifest

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CRD is what is read of a CustomResourceDefinition.
type CRD struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Group, Scope string
		Names        struct{ Kind, ListKind, Plural string }
		Versions     []CRDVersion
	}
}

// CRDVersion is one API version of a CRD.
type CRDVersion struct {
	Name            string
	Served, Storage bool
	Schema          struct{ OpenAPIV3Schema Schema }
	Subresources    struct{ Scale *struct{} }
}

// TypeOf returns the type of the field at a path such as a.b[0].c, or "". isOpen is set if the field is kept without having one.
func (v *CRDVersion) TypeOf(path string) (schemaType string, isOpen bool) {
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

// Has reports whether the API server keeps the field at a path.
func (v *CRDVersion) Has(path string) bool {
	found, isOpen := v.TypeOf(path)
	return found != "" || isOpen
}

// Schema is the OpenAPI schema of an object or of one of its fields.
type Schema struct {
	Type, Format string
	Enum         []any
	Required     []string
	Properties   map[string]Schema
	Items        *Schema
	// AdditionalProperties is nil unless the field is a map.
	AdditionalProperties *MapValues
	// IsOpen is set if the API server keeps fields that the schema does not name.
	IsOpen bool `json:"x-kubernetes-preserve-unknown-fields"`
}

// MapValues is the schema of a map's values.
type MapValues struct{ Schema }

// UnmarshalJSON also reads the `true` that may stand for that schema.
func (m *MapValues) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &m.IsOpen) == nil {
		return nil
	}
	return json.Unmarshal(data, &m.Schema)
}
