package manifest

import (
	"bytes"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Document is one document of a YAML stream, printed on its own.
type Document struct {
	// Position is where it starts in the stream.
	Position finding.Position
	YAML     []byte
}

// Parse returns the objects of a YAML stream that a person or another program wrote. path is "" if it has no file.
func Parse(path string, stream []byte) ([]*Object, error) {
	documents, err := Documents(path, stream, nil)
	if err != nil {
		return nil, err
	}
	return ObjectsOf(documents)
}

// Load is Parse for a file.
func Load(path string) ([]*Object, error) {
	text, err := userfile.ReadText(path, userfile.MaxManifest)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// ObjectsOf returns the objects of some documents.
func ObjectsOf(documents []Document) ([]*Object, error) {
	var objects []*Object
	for _, document := range documents {
		parsed, err := ParseDocument(document.YAML)
		if err != nil {
			return nil, finding.New(document.Position, err.Error(), "")
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// Documents returns the documents of a YAML stream, each changed by edit if that is not nil. They are printed again,
// since Kubernetes' reader, which gives each value the type that kubectl would, takes only one.
func Documents(path string, stream []byte, edit func(*yamlv3.Node)) ([]Document, error) {
	roots, err := userfile.Stream(path, stream)
	if err != nil {
		return nil, err
	}
	documents := make([]Document, len(roots))
	for i, root := range roots {
		if edit != nil {
			edit(root)
		}
		simplify(root)
		documents[i].Position = finding.Position{File: path, Line: root.Line}
		documents[i].YAML, err = yamlv3.Marshal(root)
		if err != nil {
			return nil, finding.New(documents[i].Position, "this document cannot be read: "+err.Error(), "")
		}
	}
	return documents, nil
}

// simplify leaves a node only the styles that are sure to read back as they were: blocks, bare words and double quotes.
func simplify(node *yamlv3.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	tagged := node.Style & yamlv3.TaggedStyle
	switch {
	case node.Kind != yamlv3.ScalarNode:
		node.Style = tagged
	case node.Style != tagged || strings.Contains(node.Value, "\n"):
		node.Style = tagged | yamlv3.DoubleQuotedStyle
	case node.Tag == "!!null":
		node.Value = "null"
	}
	for _, child := range node.Content {
		simplify(child)
	}
}

// ForKustomize returns a stream in a form of which kustomize reads every document. It cuts a stream only at lines that
// are a bare ---, and drops in silence whatever follows a piece's first document.
func ForKustomize(path string, stream []byte) ([]byte, error) {
	if IsPlainStream(stream) {
		return stream, userfile.CheckLimits(path, stream)
	}
	documents, err := Documents(path, stream, nil)
	printed := make([][]byte, len(documents))
	for i, document := range documents {
		printed[i] = document.YAML
	}
	return Join(printed), err
}

// IsPlainStream reports whether each document of a stream is a block that only a bare --- ends.
func IsPlainStream(stream []byte) bool {
	for line := range bytes.Lines(stream) {
		rest, isStart := bytes.CutPrefix(line, []byte("---"))
		hasTextAfterStart := isStart && len(bytes.TrimSpace(rest)) > 0
		if hasTextAfterStart || bytes.HasPrefix(line, []byte("...")) || line[0] == '%' || line[0] == '{' {
			return false
		}
	}
	// YAML takes these for line ends too.
	for _, lineEnd := range []string{"\u0085", "\u2028", "\u2029"} {
		if bytes.Contains(stream, []byte(lineEnd)) {
			return false
		}
	}
	return true
}
