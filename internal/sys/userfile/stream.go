package userfile

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// maxStreamValues bounds the values in a file of manifests, since a parser needs some hundred bytes for each.
const maxStreamValues = 2_000_000

// Stream returns the documents of a YAML stream, such as a file of manifests, without the empty ones.
// It refuses a stream that is over a limit, before that can use up the memory.
func Stream(path string, text []byte) ([]*yaml.Node, error) {
	if err := checkValues(path, text); err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	err := eachDocument(string(text), func(document *yaml.Node) { documents = append(documents, document.Content[0]) })
	if err != nil {
		return nil, syntaxError(path, string(text), err)
	}
	added := aliasCount{path: path, open: map[*yaml.Node]bool{}}
	for _, document := range documents {
		if err := added.visit(document, 0); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

// CheckLimits fails as Stream does on a stream that is over a limit. It parses only one that may have an alias.
func CheckLimits(path string, text []byte) error {
	if !mayHaveAlias(text) {
		return checkValues(path, text)
	}
	_, err := Stream(path, text)
	return err
}

func checkValues(path string, text []byte) error {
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

// mayHaveAlias reports whether some word stands both after an & and after a *.
func mayHaveAlias(text []byte) bool {
	wordsAfter := func(sign string) map[string]bool {
		words := map[string]bool{}
		for _, rest, found := bytes.Cut(text, []byte(sign)); found; _, rest, found = bytes.Cut(rest, []byte(sign)) {
			const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
			words[string(rest[:len(rest)-len(bytes.TrimLeft(rest, letters))])] = true
		}
		return words
	}
	anchors := wordsAfter("&")
	for alias := range wordsAfter("*") {
		if alias != "" && anchors[alias] {
			return true
		}
	}
	return false
}

// aliasCount counts what aliases add to a stream.
type aliasCount struct {
	path          string
	values, bytes int
	// open holds the anchored nodes that the walk is inside of.
	open map[*yaml.Node]bool
}

// visit walks a node. aliasLine is that of the outermost alias that led to it, or 0.
func (c *aliasCount) visit(node *yaml.Node, aliasLine int) error {
	if node.Kind == yaml.AliasNode {
		if c.open[node.Alias] {
			return finding.New(finding.Position{File: c.path, Line: node.Line}, "this alias contains itself", "remove it")
		}
		if aliasLine == 0 {
			aliasLine = node.Line
		}
		node = node.Alias
	}
	if aliasLine != 0 {
		if c.values, c.bytes = c.values+1, c.bytes+len(node.Value); c.values > maxValues || c.bytes > MaxManifest {
			message := fmt.Sprintf("aliases are over the limit of %d values or 32 MiB, once expanded", maxValues)
			return finding.New(finding.Position{File: c.path, Line: aliasLine}, message, "use fewer aliases")
		}
	}
	if node.Anchor != "" {
		c.open[node] = true
		defer delete(c.open, node)
	}
	for _, child := range node.Content {
		if err := c.visit(child, aliasLine); err != nil {
			return err
		}
	}
	return nil
}
