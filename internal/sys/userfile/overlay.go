package userfile

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// LayOver makes the file the two files merged: maps merge, and any other value of its own replaces the base's. A key
// with no value counts as left out. Each value keeps its position in its own file. The base is used up.
func (f *File) LayOver(base *File) {
	negateLines(base.root)
	f.basePath = base.Path
	f.problems, f.Warnings = slices.Concat(base.problems, f.problems), slices.Concat(base.Warnings, f.Warnings)
	if base.root != nil && base.root.Kind != yaml.MappingNode {
		f.expected(base.root, nil, "a map", "write `key: value` lines")
		return
	}
	f.root = merged(base.root, f.root)
}

func negateLines(node *yaml.Node) {
	if node != nil {
		node.Line = -node.Line
		for _, child := range node.Content {
			negateLines(child)
		}
	}
}

func merged(base, over *yaml.Node) *yaml.Node {
	if over == nil {
		return base
	}
	if base == nil || base.Kind != yaml.MappingNode || over.Kind != yaml.MappingNode {
		return over
	}
	places := map[string]int{}
	for i := 0; i < len(base.Content); i += 2 {
		places[strings.TrimSpace(base.Content[i].Value)] = i
	}
	for pair := range slices.Chunk(over.Content, 2) {
		if i, inBoth := places[strings.TrimSpace(pair[0].Value)]; !inBoth {
			base.Content = append(base.Content, pair...)
		} else if !isNull(pair[1]) {
			base.Content[i], base.Content[i+1] = pair[0], merged(base.Content[i+1], pair[1])
		}
	}
	return base
}

// childOf returns the value of a map's key or a list's index, or nil.
func childOf(node *yaml.Node, key string) *yaml.Node {
	if node == nil {
		return nil
	}
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
			return child
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && strings.TrimSpace(child.Value) == key {
			return node.Content[i+1]
		}
	}
	return nil
}
