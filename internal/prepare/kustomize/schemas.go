package kustomize

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Schemas holds the text of the CRD schemas that were hidden from kustomize, by placeholder.
type Schemas map[string][]byte

// Names returns the placeholders, for Request.CheckedSchemas.
func (s Schemas) Names() []string {
	return slices.Sorted(maps.Keys(s))
}

// Map returns the schemas with a change made to the text of each.
func (s Schemas) Map(change func([]byte) []byte) Schemas {
	changed := Schemas{}
	for name, schema := range s {
		changed[name] = change(schema)
	}
	return changed
}

// Restore puts the schemas back into printed YAML.
func (s Schemas) Restore(stream []byte) []byte {
	if len(s) == 0 {
		return stream
	}
	size := len(stream)
	for _, schema := range s {
		size += len(schema)
	}
	out := make([]byte, 0, size)
	for line := range bytes.Lines(stream) {
		indent := indentOf(line)
		name, isPlaceholder := bytes.CutPrefix(line[indent:], []byte(placeholderKey))
		schema := s[string(bytes.TrimSpace(name))]
		if !isPlaceholder || schema == nil {
			out = append(out, line...)
			continue
		}
		from := indentOf(schema)
		for schemaLine := range bytes.Lines(schema) {
			if text := schemaLine[min(from, indentOf(schemaLine)):]; len(text) > 1 {
				out = append(append(out, line[:indent]...), text...)
			} else {
				out = append(out, '\n')
			}
		}
	}
	return out
}

var errNotVerbatim = errors.New("kustomize would not pass this schema through as it is")

// checkSchema fails unless the schema is valid YAML that means the same whether or not kustomize reprints it.
func checkSchema(schema []byte) error {
	indent := indentOf(schema)
	for line := range bytes.Lines(schema) {
		if indentOf(line) < indent && len(bytes.TrimSpace(line)) > 0 {
			return errNotVerbatim
		}
	}
	// An escape or a joined line could hide a variable, and the others are line breaks to YAML.
	for _, special := range []string{"$\\", "\\x24", "\\u0024", "\r", "\u0085", "\u2028", "\u2029"} {
		if bytes.Contains(schema, []byte(special)) {
			return errNotVerbatim
		}
	}
	var document yaml.Node
	if err := yaml.Unmarshal(schema, &document); err != nil {
		return err
	}
	if len(document.Content) != 1 || document.Content[0].Kind != yaml.MappingNode || !isVerbatim(document.Content[0], schemaDepth) {
		return errNotVerbatim
	}
	return nil
}

// schemaDepth is the level of nesting at which a CRD in a List has its schemas.
const schemaDepth = 8

// isVerbatim checks a node at a depth. One that may be too deep fails, so that its file is checked with nothing hidden.
func isVerbatim(node *yaml.Node, depth int) bool {
	if depth > userfile.MaxDepth || node.Anchor != "" || node.Kind == yaml.AliasNode || node.Style&yaml.TaggedStyle != 0 {
		return false
	}
	if node.Kind == yaml.ScalarNode {
		return node.Style != 0 || isUnambiguous(node)
	}
	for i, child := range node.Content {
		if !isVerbatim(child, depth+1) {
			return false
		}
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			continue
		}
		if child.Tag != "!!str" || child.Value == "$patch" {
			return false
		}
		for earlier := 0; earlier < i; earlier += 2 {
			if node.Content[earlier].Value == child.Value {
				return false
			}
		}
	}
	return true
}

// isUnambiguous reports whether an unquoted scalar is the same in YAML 1.1 and 1.2. A null is not, since a merge drops it.
func isUnambiguous(scalar *yaml.Node) bool {
	switch scalar.Tag {
	case "!!bool":
		return true
	case "!!int", "!!float":
		return json.Valid([]byte(scalar.Value))
	case "!!str":
		return len(scalar.Value) > 3 || !slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(scalar.Value))
	}
	return false
}
