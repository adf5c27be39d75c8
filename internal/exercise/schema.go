package exercise

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// prune removes the fields of a value that the API server would not keep.
func prune(s manifest.Schema, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			prune(*cmp.Or(s.Items, &s), item)
		}
	case map[string]any:
		for key, each := range value {
			if known, isKnown := s.Properties[key]; isKnown {
				prune(known, each)
			} else if s.AdditionalProperties != nil {
				prune(s.AdditionalProperties.Schema, each)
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

// samples returns one for each field below a schema at a path. What is required comes from a model, which is a real value of that
// schema or nil: a webhook may need a true reference where it takes any other text.
func samples(s manifest.Schema, path string, model any) (all []sample) {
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
		wrap(samples(*s.Items, path+"[]", firstItem(model)), func(item any) any { return []any{item} })
	case s.AdditionalProperties != nil:
		wrap(samples(s.AdditionalProperties.Schema, path+".sample", nil), func(value any) any { return map[string]any{"sample": value} })
	case s.Type == "object":
		fields, _ := model.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			wrap(samples(s.Properties[name], path+"."+name, fields[name]), func(value any) any {
				object := least(s, model).(map[string]any)
				object[name] = value
				return object
			})
		}
	default:
		all = []sample{{path, scalars(s)}}
	}
	return all
}

// least returns a value that has only what is required, and has that from a model where it can.
func least(s manifest.Schema, model any) any {
	switch {
	case s.Items != nil:
		return []any{least(*s.Items, firstItem(model))}
	case s.Type != "object" && model != nil:
		return model
	case s.Type != "object":
		return scalars(s)[0]
	}
	fields, _ := model.(map[string]any)
	object := map[string]any{}
	for _, name := range s.Required {
		object[name] = least(s.Properties[name], fields[name])
	}
	return object
}

// firstItem returns that of a list, and nil for an empty list or any other value.
func firstItem(value any) any {
	if items, _ := value.([]any); len(items) > 0 {
		return items[0]
	}
	return nil
}

// scalars returns some values that a field may take. A string may stand for a number, a duration or an address.
func scalars(s manifest.Schema) []any {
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
