package userfile

import (
	"bytes"
	"cmp"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// maxStreamValues bounds the values in a file of manifests, since a parser needs some hundred bytes for each.
const maxStreamValues = 2_000_000

// Stream returns the documents of a YAML stream, such as a file of manifests, without the empty ones.
// It refuses a stream that is over a limit, before that can use up the memory.
func Stream(path string, text []byte) ([]*yaml.Node, error) {
	parsed, err := parseStream(path, text)
	if err != nil {
		return nil, err
	}
	if parsed.invalid != nil {
		return nil, syntaxError(path, string(text), parsed.invalid)
	}
	return parsed.documents, nil
}

// CheckLimits fails as Stream does on a stream that is over a limit. It leaves any other mistake to the stream's reader.
func CheckLimits(path string, text []byte) error {
	_, err := parseStream(path, text)
	return err
}

// parsedStream holds the documents up to the first that is not YAML, and the parser's error for that one.
type parsedStream struct {
	documents []*yaml.Node
	invalid   error
}

// parseStream fails only on a stream that is over a limit.
func parseStream(path string, text []byte) (parsedStream, error) {
	var parsed parsedStream
	if err := CheckValues(path, text); err != nil {
		return parsed, err
	}

	parsed.invalid = eachDocument(string(text), func(document *yaml.Node) {
		parsed.documents = append(parsed.documents, document.Content[0])
	})
	if parsed.invalid != nil && isTooDeepToParse(parsed.invalid) {
		return parsed, syntaxError(path, string(text), parsed.invalid)
	}

	walk := limitWalk{path: path, open: map[*yaml.Node]bool{}}
	for _, document := range parsed.documents {
		if err := walk.visit(document, 1, 0); err != nil {
			return parsed, err
		}
	}
	return parsed, nil
}

// CheckValues is the part of CheckLimits that parses nothing. A stream that passes it can be parsed without harm.
func CheckValues(path string, text []byte) error {
	values := 0
	for _, separator := range []string{",", "\n", "- ", "[", "{"} {
		values += bytes.Count(text, []byte(separator))
	}
	if values <= maxStreamValues {
		return nil
	}
	message := fmt.Sprintf("the file is over the limit of %d lines and values", maxStreamValues)
	return finding.New(finding.Position{File: path}, message, "split it")
}

// limitWalk checks how deep a stream is nested, and counts what its aliases add.
type limitWalk struct {
	path          string
	values, bytes int
	// open holds the anchored nodes that the walk is inside of.
	open map[*yaml.Node]bool
}

// visit walks a node at a depth. aliasLine is that of the outermost alias that led to it, or 0.
func (c *limitWalk) visit(node *yaml.Node, depth, aliasLine int) error {
	if node.Kind == yaml.AliasNode {
		if c.open[node.Alias] {
			return finding.New(finding.Position{File: c.path, Line: node.Line}, "this alias contains itself", "remove it")
		}
		if aliasLine == 0 {
			aliasLine = node.Line
		}
		node = node.Alias
	}
	if depth > MaxDepth && node.Kind != yaml.ScalarNode {
		return (&File{Path: c.path}).tooDeep(cmp.Or(aliasLine, node.Line))
	}
	if aliasLine != 0 {
		c.values, c.bytes = c.values+1, c.bytes+len(node.Value)
		if c.values > maxValues || c.bytes > MaxManifest {
			message := fmt.Sprintf("aliases are over the limit of %d values or 32 MiB, once expanded", maxValues)
			return finding.New(finding.Position{File: c.path, Line: aliasLine}, message, "use fewer aliases")
		}
	}
	if node.Anchor != "" {
		c.open[node] = true
		defer delete(c.open, node)
	}
	for _, child := range node.Content {
		if err := c.visit(child, depth+1, aliasLine); err != nil {
			return err
		}
	}
	return nil
}
