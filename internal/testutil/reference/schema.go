package reference

import (
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Schema returns the schema of a type as the reader takes it. It leaves out the spellings that the reader only forgives,
// such as a quoted boolean, so that an editor suggests the plain one.
func (c Comments) Schema(t reflect.Type, field userfile.Field) *jsonschema.Schema {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return &jsonschema.Schema{Types: []string{"string", "integer", "null"}}
	case t.Kind() == reflect.Pointer:
		return c.Schema(t.Elem(), field)
	case t.Kind() == reflect.Struct:
		return c.structSchema(t)
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: c.Schema(t.Elem(), field)}
	case t.Kind() == reflect.Slice:
		schema := &jsonschema.Schema{Types: []string{"array", "null"}, Items: c.Schema(t.Elem(), field)}
		if t.Elem().Kind() == reflect.String {
			schema.Types = append(schema.Types, "string")
		}
		if field.Form == userfile.FormFlags {
			schema.Types = append(schema.Types, "object")
		}
		return schema
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Types: []string{"boolean", "null"}}
	case field.Form == userfile.FormPort:
		return &jsonschema.Schema{Types: []string{"integer", "null"}, Minimum: new(0.0), Maximum: new(65535.0)}
	case field.Form == userfile.FormLines:
		return &jsonschema.Schema{Types: []string{"string", "array", "null"}}
	case len(field.Choices) > 0:
		schema := &jsonschema.Schema{}
		for _, choice := range field.Choices {
			schema.Enum = append(schema.Enum, choice)
		}
		return schema
	}
	return &jsonschema.Schema{Types: []string{"string", "number", "boolean", "null"}}
}

func (c Comments) structSchema(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Types:                []string{"object", "null"},
		Properties:           map[string]*jsonschema.Schema{},
		PatternProperties:    map[string]*jsonschema.Schema{`^(x-|\$schema$)`: {}},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	fields, old := userfile.Fields(t)
	for _, field := range fields {
		schema.Properties[field.Key] = c.Schema(field.Type, field)
		schema.Properties[field.Key].Description = c[t.Name()+"."+field.Name]
	}
	for _, key := range old {
		schema.Properties[key] = &jsonschema.Schema{Deprecated: true, Description: "Accepted and ignored."}
	}
	return schema
}
