package provider

import (
	"path/filepath"
	"strconv"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// FileBase is the name of a provider file without its ending, which is .yaml, .yml or .json.
const FileBase = "tilt-provider"

// File is a tilt-provider file.
type File struct {
	Path    string
	Entries []Entry
	// Findings are the warnings about the file, and Warnings the same as text.
	Findings []*finding.Finding
	Warnings []string
}

// Load reads a provider file. The error holds every mistake in it as a *finding.Finding.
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
			source.Report(at, "this provider has no name", "add a `name:` beside its `config:`")
		} else {
			source.CheckName(at, entry.Name)
		}
		for key, mistake := range entry.Config.Mistakes() {
			source.Report(source.At(userfile.Child(keys, "config", key)...), mistake.Message, mistake.Cure)
		}
	}
	file.Findings, file.Warnings = source.Warnings, finding.Texts(source.Warnings)
	return file, source.Err()
}
