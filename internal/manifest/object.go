// Package manifest reads, writes and identifies Kubernetes objects.
package manifest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Object is a Kubernetes object of any kind. Code that knows a part's shape uses Get and Set with a struct.
type Object struct {
	unstructured.Unstructured
}

// New returns the object that a struct describes.
func New(typed any) *Object {
	o := &Object{}
	convert(typed, &o.Object)
	return o
}

// Copy returns a deep copy.
func (o *Object) Copy() *Object {
	return &Object{*o.DeepCopy()}
}

// Group returns the object's API group.
func (o *Object) Group() string {
	return o.GroupVersionKind().Group
}

// Ref identifies the object.
func (o *Object) Ref() Ref {
	return Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Text returns the string at a path, or "".
func (o *Object) Text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...) // What is missing or of another type is empty.
	return text
}

// Get decodes the part at a path, ignoring fields that into does not have.
func (o *Object) Get(into any, path ...string) error {
	return json.Unmarshal(o.part(path), into)
}

// GetAll is Get for a part that will be written back, where ignoring a field would lose it.
func (o *Object) GetAll(into any, path ...string) error {
	decoder := json.NewDecoder(bytes.NewReader(o.part(path)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (o *Object) part(path []string) []byte {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...) // What is missing or of another type is empty.
	data, _ := json.Marshal(value)                                   // This value can always be encoded.
	return data
}

// Set replaces the part at a path, making the maps on the way.
func (o *Object) Set(value any, path ...string) {
	parent := o.Object
	for _, key := range path[:len(path)-1] {
		child, isMap := parent[key].(map[string]any)
		if !isMap {
			child = map[string]any{}
			parent[key] = child
		}
		parent = child
	}
	var plain any
	convert(value, &plain)
	parent[path[len(path)-1]] = plain
}

// Remove deletes the part at a path.
func (o *Object) Remove(path ...string) {
	unstructured.RemoveNestedField(o.Object, path...)
}

// SetLabel sets one label.
func (o *Object) SetLabel(key, value string) { o.Set(value, "metadata", "labels", key) }

// SetAnnotation sets one annotation.
func (o *Object) SetAnnotation(key, value string) { o.Set(value, "metadata", "annotations", key) }

// convert panics on a value that JSON cannot hold, which is a bug in the caller.
func convert(from, into any) {
	data, err := json.Marshal(from)
	if err == nil {
		err = utiljson.Unmarshal(data, into)
	}
	if err != nil {
		panic(err)
	}
}

// Ref identifies an object in a cluster.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Group returns the API group.
func (r Ref) Group() string {
	group, _, found := strings.Cut(r.APIVersion, "/")
	if !found {
		return ""
	}
	return group
}

// Key is the same for all versions of an object.
func (r Ref) Key() string {
	return strings.Join([]string{r.Group(), r.Kind, r.Namespace, r.Name}, "/")
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return strings.TrimSpace(r.Kind + " " + r.Name)
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Is reports whether the object is of one of these kinds in an API group.
func (r Ref) Is(group string, kinds ...string) bool {
	return slices.Contains(kinds, r.Kind) && r.Group() == group
}
