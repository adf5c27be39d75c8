// Package userfile is the one reader of the files that users write: YAML or JSON, as editors really save them.
package userfile

import (
	stderrors "errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// MaxDepth bounds the nesting of maps and lists in any file. Printing YAML takes time by its square.
const MaxDepth = 64

const maxValues = 100_000

// MaxMessages bounds the errors, and the warnings, about one file.
const MaxMessages = 50

// File is a parsed file, with the line of each value and what was found wrong so far.
type File struct {
	Path     string
	Warnings []*finding.Finding

	// basePath is that of the file which this one was laid over. A line of that is kept as its negative.
	basePath string
	root     *yaml.Node
	lines    map[string]int
	problems []error
}

// Read parses the file at path.
func Read(path string) (*File, error) {
	data, err := files.Read(path, MaxSettings)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// ParseValue parses the JSON of a value that was built in code, so that it is checked like a file. Its findings
// have no position.
func ParseValue(data []byte) (*File, error) {
	f := &File{lines: map[string]int{}}
	var err error
	f.root, err = f.parseJSON(string(data))
	return f, err
}

// Parse parses data as the content of the file at path.
func Parse(path string, data []byte) (*File, error) {
	f := &File{Path: path, lines: map[string]int{}}
	if len(data) > MaxSettings {
		return nil, files.TooLarge(path, MaxSettings)
	}
	text, err := Text(path, data)
	if err != nil {
		return nil, err
	}
	root, err := f.parse(string(text))
	if err != nil || root == nil {
		return f, err
	}
	expander := expander{file: f}
	f.root, err = expander.expand(root, 1)
	return f, err
}

// IsList reports whether the file's top level is a list.
func (f *File) IsList() bool {
	return f.root != nil && f.root.Kind == yaml.SequenceNode
}

// IsEmpty reports whether the file holds nothing but comments.
func (f *File) IsEmpty() bool {
	return f.root == nil
}

// At returns the position of the value at a path of keys and list indexes, or of its nearest parent.
func (f *File) At(path ...string) finding.Position {
	if f == nil {
		return finding.Position{}
	}
	for end := len(path); end > 0; end-- {
		if line, found := f.lines[lineKey(path[:end])]; found {
			return f.line(line)
		}
	}
	return f.line(0)
}

// Scalar returns the text of the single value at a path of keys and list indexes, or "". It is for keys that no
// struct holds.
func (f *File) Scalar(path ...string) string {
	node := f.root
	for _, key := range path {
		node = childOf(node, key)
	}
	if node == nil || isNull(node) {
		return ""
	}
	return node.Value
}

// Has reports whether the file has a value that is not empty at a path of keys and list indexes.
func (f *File) Has(path ...string) bool {
	node := f.root
	for _, key := range path {
		node = childOf(node, key)
	}
	if node == nil || isNull(node) {
		return false
	}
	return node.Value != "" || len(node.Content) > 0
}

// Report records a problem, to be returned by Err with all the others.
func (f *File) Report(at finding.Position, message, fix string) {
	if len(f.problems) < MaxMessages {
		f.problems = append(f.problems, finding.New(at, message, fix))
	}
}

// Warn records a warning.
func (f *File) Warn(at finding.Position, message, fix string) {
	if len(f.Warnings) < MaxMessages {
		f.Warnings = append(f.Warnings, finding.New(at, message, fix))
	}
}

// Err returns all problems, one to a line, or nil.
func (f *File) Err() error {
	return stderrors.Join(f.problems...)
}

func (f *File) line(line int) finding.Position {
	if line < 0 {
		return finding.Position{File: f.basePath, Line: -line}
	}
	if f.Path == "" {
		return finding.Position{}
	}
	return finding.Position{File: f.Path, Line: line}
}

// errorAt returns a mistake after which the file cannot be read further.
func (f *File) errorAt(line int, message, fix string) error {
	return finding.New(f.line(line), message, fix)
}

func lineKey(path []string) string {
	return strings.Join(path, "\x00")
}

// Child returns path extended by keys, leaving path as it is.
func Child(path []string, keys ...string) []string {
	return slices.Concat(path, keys)
}
