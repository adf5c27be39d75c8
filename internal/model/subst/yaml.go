package subst

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"
)

// The keys that hold text, and those that hold maps or lists of it, in the kinds that providers ship.
var (
	textKeys           = []string{"name", "namespace", "image"}
	textCollectionKeys = []string{
		"data", "stringData", "binaryData", "labels", "annotations", "matchLabels", "nodeSelector",
		"args", "command", "env",
	}
)

// YAML substitutes in one YAML document and returns it as JSON. Values are put in after the document is parsed, so
// their quotes and newlines cannot break it or add to it. A value that is a whole scalar and reads as a number or a
// boolean becomes one, except where Kubernetes wants text.
func (t *Template) YAML(lookup Lookup) ([]byte, error) {
	d := document{mark: t.uniqueTokenPrefix()}
	text, err := t.Shielded(lookup, d.shield)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return nil, errors.Wrap(err, "a default or a replacement breaks the YAML around it; put it in quotes")
	}
	if len(root.Content) == 0 {
		return []byte("null"), nil
	}
	d.restorer = strings.NewReplacer(d.pairs...)
	value, err := d.value(root.Content[0], false)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// uniqueTokenPrefix returns a word that is not in the text, so that no text can be mistaken for a token.
func (t *Template) uniqueTokenPrefix() string {
	text, _ := t.Shielded(func(string) (string, bool) { return "", false }, func(string) string { return "" })
	mark := "tiltvalue"
	for strings.Contains(text, mark) {
		mark += "x"
	}
	return mark
}

// document is a YAML document under substitution. A plain token stands in for each value while it is parsed.
type document struct {
	mark     string
	pairs    []string
	restorer *strings.Replacer
}

func (d *document) shield(value string) string {
	if value == "" {
		return ""
	}
	token := fmt.Sprintf("%s%dz", d.mark, len(d.pairs))
	d.pairs = append(d.pairs, token, value)
	return token
}

func (d *document) value(node *yaml.Node, wantText bool) (any, error) {
	switch node.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for i := 0; i < len(node.Content); i += 2 {
			key, child := d.restorer.Replace(node.Content[i].Value), node.Content[i+1]
			childWantsText := slices.Contains(textCollectionKeys, key)
			if child.Kind == yaml.ScalarNode {
				childWantsText = wantText || slices.Contains(textKeys, key)
			}
			var err error
			if object[key], err = d.value(child, childWantsText); err != nil {
				return nil, err
			}
		}
		return object, nil
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, child := range node.Content {
			var err error
			if list[i], err = d.value(child, wantText); err != nil {
				return nil, err
			}
		}
		return list, nil
	case yaml.ScalarNode:
		return d.scalar(node, wantText), nil
	}
	return nil, errors.Errorf("line %d: a default is a YAML alias; put it in quotes", node.Line)
}

func (d *document) scalar(node *yaml.Node, wantText bool) any {
	text := d.restorer.Replace(node.Value)
	switch {
	case node.Style != 0:
		return text
	case node.Tag == "!!null" && wantText && text == "":
		return ""
	case node.Tag == "!!null":
		return nil
	case wantText:
		return text
	case text == "true" || text == "false" || node.Tag == "!!bool":
		return strings.EqualFold(text, "true")
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
		return json.Number(text)
	}
	var number int64
	if node.Tag == "!!int" && node.Decode(&number) == nil {
		return number
	}
	return text
}
