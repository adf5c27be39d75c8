package provider

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// FileBase is the name of a provider file without its ending, which is .yaml, .yml or .json.
const FileBase = "tilt-provider"

// File is a tilt-provider file.
type File struct {
	Path    string
	Entries []Entry
	// Findings are the warnings about the file.
	Findings []*finding.Finding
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
		entry.checkConfig(source, userfile.Child(keys, "config"))
	}
	file.Findings = source.Warnings
	return file, source.Err()
}

// checkConfig reports what is wrong with an entry's config, which is at a path of keys, and completes it.
func (e *Entry) checkConfig(source *userfile.File, path []string) {
	key := func(keys ...string) []string { return userfile.Child(path, keys...) }
	config := &e.Config
	for name, mistake := range config.Mistakes() {
		source.Report(source.At(key(name)...), mistake.Message, mistake.Cure)
	}
	for i := range config.Patches {
		config.Patches[i].Position = source.At(key("patches", strconv.Itoa(i))...)
	}
	if config.Release != "" {
		config.Release = ""
		source.Warn(source.At(key("release")...), "release is ignored in a provider file", "set it in the settings")
	}
	if len(config.PassEnv) > 0 {
		config.PassEnv = nil
		source.Warn(source.At(key("pass_env")...), "pass_env is ignored in a provider file",
			"set it under providers."+e.Name+" in the settings, if the controller may have those variables")
	}
	e.ManagerName = cmp.Or(source.Scalar(key("manager_name")...), source.Scalar(key("manager-name")...))
	if strings.EqualFold(source.Scalar(key("kustomize_config")...), "false") && config.ApplyProviderYAML == nil {
		source.Warn(source.At(key("kustomize_config")...), "kustomize_config is ignored, so the manifests are applied",
			"remove it, or write `apply_provider_yaml: false`")
	}
}
