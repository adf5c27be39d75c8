package subst

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drone/envsubst/v2/parse"
	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// The keys under which Kubernetes wants text: as the value, in a list, in a map, and in a Secret or a ConfigMap.
var (
	textKeys     = []string{"name", "namespace", "image"}
	textListKeys = []string{"args", "command", "env"}
	textMapKeys  = []string{"labels", "annotations", "matchLabels", "nodeSelector"}
	dataKeys     = []string{"data", "stringData", "binaryData"}
)

// Objects returns the objects of YAML.
func (t *Template) Objects(lookup Lookup) ([]*manifest.Object, error) {
	documents, err := t.YAML(lookup)
	if err != nil {
		return nil, err
	}
	return manifest.ObjectsOf(documents)
}

// YAML substitutes in a YAML stream. Values are put in after it is parsed, so their quotes and newlines cannot break
// it or add to it. A value that is a whole scalar and reads as a number or a boolean becomes one, except where
// Kubernetes wants text. All that no expression touches keeps the type that its author gave it.
func (t *Template) YAML(lookup Lookup) ([]manifest.Document, error) {
	s := substitution{prefix: t.uniqueTokenPrefix(), touched: map[int]bool{}}
	var text strings.Builder
	line := 1
	for _, node := range t.nodes {
		piece, err := evaluate([]parse.Node{node}, lookup, s.shield)
		if err != nil {
			return nil, err
		}
		text.WriteString(piece)
		first := line
		line += strings.Count(piece, "\n")
		for _, isUse := node.(*parse.FuncNode); isUse && first <= line; first++ {
			s.touched[first] = true
		}
	}
	s.restorer = strings.NewReplacer(s.pairs...)
	restore := func(root *yaml.Node) { s.restore(root, "", false) }
	documents, err := manifest.Documents(t.path, []byte(text.String()), restore)
	if t.path == "" {
		// The text was YAML until now, since kustomize printed it.
		err = errors.Wrap(err, "a default or a replacement breaks the YAML around it, and needs quotes")
	}
	return documents, err
}

// uniqueTokenPrefix returns a word that is not in the text, so that no text can be mistaken for a token.
func (t *Template) uniqueTokenPrefix() string {
	text, _ := t.Shielded(func(string) (string, bool) { return "", false }, func(string) string { return "" })
	prefix := "tiltvalue"
	for strings.Contains(text, prefix) {
		prefix += "x"
	}
	return prefix
}

// substitution holds the values of a stream. A plain token stands in for each while the stream is parsed.
type substitution struct {
	prefix   string
	pairs    []string
	restorer *strings.Replacer
	// touched are the lines that an expression is on.
	touched map[int]bool
}

func (s *substitution) shield(value string) string {
	if value == "" {
		return ""
	}
	token := fmt.Sprintf("%s%dz", s.prefix, len(s.pairs))
	s.pairs = append(s.pairs, token, value)
	return token
}

// restore puts the values into a node, which is the value of key.
func (s *substitution) restore(node *yaml.Node, key string, wantText bool) {
	switch node.Kind {
	case yaml.ScalarNode:
		s.restoreScalar(node, wantText)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			s.restore(item, "", wantText)
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			name, value := pair[0], pair[1]
			s.restore(name, "", true)
			// Below properties, a schema names fields as it likes.
			holdsText := key != "properties" && wantsText(node, name.Value, value.Kind)
			inheritsText := wantText && value.Kind == yaml.ScalarNode
			s.restore(value, name.Value, holdsText || inheritsText)
		}
	}
}

// wantsText reports whether Kubernetes wants text in, or as, the value of one of a mapping's keys.
func wantsText(mapping *yaml.Node, key string, value yaml.Kind) bool {
	switch {
	case value == yaml.ScalarNode:
		return slices.Contains(textKeys, key)
	case value == yaml.SequenceNode:
		return slices.Contains(textListKeys, key)
	case !slices.Contains(dataKeys, key):
		return slices.Contains(textMapKeys, key)
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == "kind" {
			return pair[1].Value == "Secret" || pair[1].Value == "ConfigMap"
		}
	}
	return false
}

func (s *substitution) restoreScalar(node *yaml.Node, wantText bool) {
	hasValue := strings.Contains(node.Value, s.prefix)
	node.Value = s.restorer.Replace(node.Value)
	isNullWord := node.Tag == "!!null" && node.Value != ""
	isUntouched := !hasValue && !s.touched[node.Line]
	isText := hasValue && !isNumberOrBoolean(node.Value)
	switch {
	case node.Style != 0 || isNullWord || node.Tag == "!!merge" || isUntouched:
	case wantText || isText:
		node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
	case hasValue:
		node.Tag = ""
	}
}

func isNumberOrBoolean(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	isNumber := err == nil && json.Valid([]byte(text))
	return text == "true" || text == "false" || isNumber
}
