package manifest

import (
	"maps"
	"slices"
	"strings"
)

// Field is a place in an object that is reached through maps alone.
type Field struct {
	Object Ref      `json:"object"`
	Path   []string `json:"path"`
}

// String names the field, as in "data.password of Secret default/login".
func (f Field) String() string { return strings.Join(f.Path, ".") + " of " + f.Object.String() }

// Differences returns the fields of an object that hold one value, and another in a variant of that object.
func (o *Object) Differences(variant *Object) []Field {
	var fields []Field
	var walk func(own, other any, path []string)
	walk = func(own, other any, path []string) {
		switch own := own.(type) {
		case []any:
		case map[string]any:
			others, _ := other.(map[string]any)
			for _, key := range slices.Sorted(maps.Keys(own)) {
				if value, found := others[key]; found {
					walk(own[key], value, append(slices.Clip(path), key))
				}
			}
		default:
			if own != other {
				fields = append(fields, Field{o.Ref(), path})
			}
		}
	}
	walk(o.Object, variant.Object, nil)
	return fields
}
