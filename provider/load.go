package provider

import (
	"path/filepath"
	"strconv"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// FileBase is the name of a provider file without its ending, which is .yaml, .yml or .json.
const FileBase = "tilt-provider"

// File is a tilt-provider file.
type File struct {
	Path     string
	Entries  []Entry
	Warnings []string
}

// Load reads a provider file. The error lists every mistake in it, each with its line.
func Load(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	file := &File{Path: path}
	if source.IsList() {
		source.Decode(&file.Entries)
	} else if !source.IsEmpty() {
		file.Entries = make([]Entry, 1)
		source.Decode(&file.Entries[0])
	}
	for i := range file.Entries {
		var keys []string
		if source.IsList() {
			keys = []string{strconv.Itoa(i)}
		}
		entry := &file.Entries[i]
		at := source.At(userfile.Child(keys, "name")...)
		at.Line = max(at.Line, 1)
		entry.Line = at.Line
		if entry.Name == "" {
			source.Report(at, "this provider has no name; add a `name:` beside its `config:`")
		} else {
			source.CheckName(at, entry.Name)
		}
		for key, problem := range entry.Config.Problems() {
			source.Report(source.At(userfile.Child(keys, "config", key)...), "%s", problem)
		}
	}
	file.Warnings = source.Warnings
	return file, source.Err()
}
