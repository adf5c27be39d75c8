package userfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// expander copies a tree with its aliases and merge keys resolved, within the limits.
type expander struct {
	file   *File
	values int
	bytes  int
}

func (e *expander) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if depth > MaxDepth && node.Kind != yaml.ScalarNode {
		return nil, e.file.tooDeep(node.Line)
	}
	e.values++
	if e.values > maxValues {
		return nil, e.file.tooManyValues(node.Line)
	}
	e.bytes += len(node.Value)
	if e.bytes > 4*MaxSettings {
		const message = "the file is over the limit of 4 MiB of text, with aliases expanded"
		return nil, e.file.errorAt(node.Line, message, "use fewer aliases")
	}
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		e.file.Report(e.file.line(node.Line), "YAML reads a leading ! as a tag and drops it", "put the value in quotes")
	}
	if node.Anchor != "" && isNull(node) {
		const message = "YAML reads a leading & as an anchor, which leaves no value"
		e.file.Report(e.file.line(node.Line), message, "put the value in quotes")
	}
	expanded := *node
	expanded.Content = nil
	for _, child := range node.Content {
		child, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		expanded.Content = append(expanded.Content, child)
	}
	if expanded.Kind == yaml.MappingNode {
		expanded.Content = e.merge(expanded.Content)
	}
	return &expanded, nil
}

// merge returns a mapping's own pairs, and then those of its merge keys that it does not set itself.
func (e *expander) merge(pairs []*yaml.Node) []*yaml.Node {
	own, sources := e.splitMergeKeys(pairs)
	isSet := map[string]bool{}
	for pair := range slices.Chunk(own, 2) {
		isSet[pair[0].Value] = true
	}

	// Where two sources have a key, the earlier one wins.
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			e.file.Report(e.file.line(source.Line), "<< can only merge a map", "point it at an anchor on a map")
			continue
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if key := pair[0].Value; !isSet[key] {
				isSet[key] = true
				own = append(own, pair...)
			}
		}
	}
	return own
}

// splitMergeKeys returns a mapping's own pairs, and the values that its << keys merge. It reports a key that is set twice.
func (e *expander) splitMergeKeys(pairs []*yaml.Node) (own, sources []*yaml.Node) {
	firstLine := map[string]int{}
	for i := 0; i < len(pairs); i += 2 {
		key, value := pairs[i], pairs[i+1]
		at := e.file.line(key.Line)
		line, seen := firstLine[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			e.file.Report(at, "a key must be plain text", "put it in quotes")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case key.Tag == "!!merge":
			sources = append(sources, value)
		case seen:
			message := fmt.Sprintf("the key %q is set twice, on lines %d and %d", key.Value, line, key.Line)
			e.file.Report(at, message, "keep one")
		default:
			firstLine[key.Value] = key.Line
			own = append(own, key, value)
		}
	}
	return own, sources
}
