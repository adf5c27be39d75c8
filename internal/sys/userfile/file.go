// Package userfile is the one reader of the files that users write: YAML or JSON, as editors really save them.
package userfile

import (
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxBytes  = 1 << 20
	maxDepth  = 64
	maxValues = 100_000
)

// MaxMessages bounds the errors, and the warnings, about one file.
const MaxMessages = 50

// File is a parsed file, with the line of each value and what was found wrong so far.
type File struct {
	Path     string
	Warnings []string

	root     *yaml.Node
	lines    map[string]int
	problems []error
}

// Find returns the first of base.yaml, base.yml and base.json in dir, or "", and warns of files that it passes over.
func Find(dir, base string) (path string, warnings []string) {
	for _, candidate := range Candidates(dir, base) {
		if _, err := os.Stat(candidate); err != nil {
			continue
		}
		if path == "" {
			path = candidate
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s is ignored because %s is there too; delete one of them", candidate, filepath.Base(path)))
	}
	if path == "" {
		warnings = misnamedFiles(dir, base)
	}
	return path, warnings
}

// misnamedFiles warns of files that were probably meant, such as tilt_settings.yaml or Tilt-Settings.YAML.txt.
func misnamedFiles(dir, base string) (warnings []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(entry.Name()), "_", "-"), ".txt")
		if name != entry.Name() && slices.Contains(Candidates("", base), name) {
			warnings = append(warnings, fmt.Sprintf("%s is not read; rename it to %s", filepath.Join(dir, entry.Name()), name))
		}
	}
	return warnings
}

// Candidates lists the names that Find tries, in order.
func Candidates(dir, base string) []string {
	stem := filepath.Join(dir, base)
	return []string{stem + ".yaml", stem + ".yml", stem + ".json"}
}

// Read parses the file at path.
func Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses data as the content of the file at path.
func Parse(path string, data []byte) (*File, error) {
	f := &File{Path: path, lines: map[string]int{}}
	if len(data) > maxBytes {
		return nil, f.line(0).Errorf("the file is over the limit of 1 MiB; check that it is the right file")
	}
	text, err := f.decodeText(data)
	if err != nil {
		return nil, err
	}
	root, err := f.parse(text)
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
func (f *File) At(path ...string) Position {
	if f == nil {
		return Position{}
	}
	for end := len(path); end > 0; end-- {
		if line, found := f.lines[lineKey(path[:end])]; found {
			return f.line(line)
		}
	}
	return f.line(0)
}

// Report records a problem, to be returned by Err with all the others.
func (f *File) Report(at Position, format string, args ...any) {
	if len(f.problems) < MaxMessages {
		f.problems = append(f.problems, at.Errorf(format, args...))
	}
}

// Warn records a warning.
func (f *File) Warn(at Position, format string, args ...any) {
	if len(f.Warnings) < MaxMessages {
		f.Warnings = append(f.Warnings, at.Errorf(format, args...).Error())
	}
}

// Err returns all problems, one to a line, or nil.
func (f *File) Err() error {
	return stderrors.Join(f.problems...)
}

func (f *File) line(line int) Position {
	return Position{File: f.Path, Line: line}
}

func lineKey(path []string) string {
	return strings.Join(path, "\x00")
}

// Child returns path extended by keys, leaving path as it is.
func Child(path []string, keys ...string) []string {
	return slices.Concat(path, keys)
}
