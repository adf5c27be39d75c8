// Package reference derives the JSON Schemas and the docs' tables of keys from the Go types and their comments.
// It is used only by its test, which `make generate` runs to write them.
package reference

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Comments maps "Type.Field" to the field's comment, without the Go name that starts it.
type Comments map[string]string

// ReadComments reads the comments of the struct fields in Go files.
func ReadComments(paths ...string) (Comments, error) {
	comments := Comments{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType {
				continue
			}
			if structType, isStruct := spec.Type.(*ast.StructType); isStruct {
				for _, field := range structType.Fields.List {
					comments[spec.Name.Name+"."+field.Names[0].Name] = sentence(field.Doc.Text())
				}
			}
		}
	}
	return comments, nil
}

// sentence turns "Port is where Delve listens." into "Where Delve listens."
func sentence(comment string) string {
	words := strings.Fields(comment)
	if len(words) < 3 {
		return ""
	}
	if words = words[1:]; words[0] == "is" || words[0] == "are" {
		words = words[1:]
	}
	if len(words) > 3 && words[0] == "set" && words[1] == "to" {
		words = append([]string{"`" + words[2] + "`"}, words[3:]...)
	}
	text := strings.Join(words, " ")
	return strings.ToUpper(text[:1]) + text[1:]
}

// Key is one key of a file, at any depth.
type Key struct {
	Path, Kind, Description string
}

// Keys lists the keys of a struct. It does not descend into the type opaque, which has a table of its own.
func (c Comments) Keys(structType, opaque reflect.Type, prefix string) []Key {
	var keys []Key
	fields, _ := userfile.Fields(structType)
	for _, field := range fields {
		path := prefix + field.Key
		keys = append(keys, Key{path, kind(field.Type, field), c[structType.Name()+"."+field.Name]})
		inner := field.Type
		for inner.Kind() == reflect.Map || inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
			path += map[reflect.Kind]string{reflect.Map: ".NAME", reflect.Slice: "[]"}[inner.Kind()]
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && inner != opaque {
			keys = append(keys, c.Keys(inner, opaque, path+".")...)
		}
	}
	return keys
}

func kind(t reflect.Type, field userfile.Field) string {
	switch {
	case len(field.Choices) > 0:
		return strings.Join(field.Choices, ", ")
	case field.Form == userfile.FormPort, field.Form == userfile.FormCommand:
		return field.Form
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case t.Kind() == reflect.Pointer:
		return kind(t.Elem(), field)
	case t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Slice:
		return "map of lists"
	}
	return map[reflect.Kind]string{reflect.Bool: "boolean", reflect.String: "text", reflect.Slice: "list",
		reflect.Map: "map", reflect.Struct: "map"}[t.Kind()]
}

// Table returns keys as a Markdown table.
func Table(keys []Key) string {
	table := "| Key | Value | Meaning |\n|---|---|---|\n"
	for _, key := range keys {
		table += fmt.Sprintf("| `%s` | %s | %s |\n", key.Path, key.Kind, key.Description)
	}
	return table
}
