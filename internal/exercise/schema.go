package exercise

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// openAPISchema is what is read of a CRD's schema.
type openAPISchema struct {
	Type, Format string
	Enum         []any
	Required     []string
	Properties   map[string]openAPISchema
	Items        *openAPISchema
	// AdditionalProperties is the schema of a map's values.
	AdditionalProperties *openAPISchema
	// IsOpen is set if the API server keeps fields that the schema does not name.
	IsOpen bool `json:"x-kubernetes-preserve-unknown-fields"`
}

// UnmarshalJSON also reads the `true` that may stand for the schema of a map's values.
func (s *openAPISchema) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s.IsOpen) == nil {
		return nil
	}
	type plain openAPISchema
	return json.Unmarshal(data, (*plain)(s))
}

// prune removes the fields of a value that the API server would not keep.
func (s openAPISchema) prune(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			cmp.Or(s.Items, &s).prune(item)
		}
	case map[string]any:
		for key, each := range value {
			if known, isKnown := s.Properties[key]; isKnown {
				known.prune(each)
			} else if s.AdditionalProperties != nil {
				s.AdditionalProperties.prune(each)
			} else if !s.IsOpen {
				delete(value, key)
			}
		}
	}
}

// sample has some values in which one field is set, and besides it only what is required.
type sample struct {
	path   string
	values []any
}

// samples returns one for each field below a schema at a path.
func (s openAPISchema) samples(path string) (all []sample) {
	wrap := func(inner []sample, around func(any) any) {
		for _, each := range inner {
			for i, value := range each.values {
				each.values[i] = around(value)
			}
			all = append(all, each)
		}
	}

	switch {
	case s.Items != nil:
		wrap(s.Items.samples(path+"[]"), func(item any) any { return []any{item} })
	case s.AdditionalProperties != nil:
		wrap(s.AdditionalProperties.samples(path+".sample"), func(value any) any { return map[string]any{"sample": value} })
	case s.Type == "object":
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			wrap(s.Properties[name].samples(path+"."+name), func(value any) any {
				object := s.least().(map[string]any)
				object[name] = value
				return object
			})
		}
	default:
		all = []sample{{path, s.scalars()}}
	}
	return all
}

// least returns a value that has only what is required.
func (s openAPISchema) least() any {
	switch {
	case s.Items != nil:
		return []any{s.Items.least()}
	case s.Type != "object":
		return s.scalars()[0]
	}
	object := map[string]any{}
	for _, name := range s.Required {
		object[name] = s.Properties[name].least()
	}
	return object
}

// scalars returns some values that a field may take. A string may stand for a number, a duration or an address.
func (s openAPISchema) scalars() []any {
	switch {
	case len(s.Enum) > 0:
		return slices.Clone(s.Enum)
	case s.Type == "boolean":
		return []any{true}
	case s.Type != "string":
		return []any{7}
	case s.Format == "date-time":
		return []any{"2001-02-03T04:05:06Z"}
	}
	return []any{"text", "7", "7s", "192.0.2.7", "192.0.2.0/24"}
}
