package manifest

import (
	"encoding/base64"
	"maps"
	"slices"
)

// InvalidBase64 returns the fields that the API server reads as base64, and that hold something else. The server's own
// error names no field.
func (o *Object) InvalidBase64() (fields []Field) {
	var section string
	switch ref := o.Ref(); {
	case ref.Is("", "Secret"):
		section = "data"
	case ref.Is("", "ConfigMap"):
		section = "binaryData"
	default:
		return nil
	}

	values, _ := o.Object[section].(map[string]any) // The server names a field of the wrong type.
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text, _ := values[key].(string)
		if _, err := base64.StdEncoding.DecodeString(text); err != nil {
			fields = append(fields, Field{o.Ref(), []string{section, key}})
		}
	}
	return fields
}
