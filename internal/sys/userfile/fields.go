package userfile

import (
	"reflect"
	"strings"
)

// The forms that a `form` tag can give a field, besides the one its Go type implies.
const (
	// FormNames is a list that may be written as one string, split at commas and spaces.
	FormNames = "names"
	// FormFlags is a list of arguments that may be written as one string, split as a shell would, or as a map.
	FormFlags = "flags"
	// FormCommand is a program and its arguments, or one string for sh -ec, which stops at the first line that fails.
	FormCommand = "command"
	// FormLines is a text that may be written as a list of lines.
	FormLines = "lines"
	// FormVariables is a map whose keys are the names of variables.
	FormVariables = "variables"
	// FormPort is a TCP port, or 0 for none.
	FormPort = "port"
)

// Field is a key of a user's file, as a struct field's tags declare it.
type Field struct {
	reflect.StructField
	Key  string
	Form string
	// Choices are the values that the key allows, if it has an `enum` tag.
	Choices []string
}

// Fields returns a struct's keys, and the old keys that its blank field's `old` tag accepts and ignores.
func Fields(structType reflect.Type) (fields []Field, old []string) {
	for i := range structType.NumField() {
		field := structType.Field(i)
		old = append(old, strings.Fields(field.Tag.Get("old"))...)
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" && key != "-" {
			fields = append(fields, Field{field, key, field.Tag.Get("form"), strings.Fields(field.Tag.Get("enum"))})
		}
	}
	return fields, old
}
