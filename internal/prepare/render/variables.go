package render

import (
	"maps"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// VariableFiles returns the files that give variables.
func VariableFiles(s *settings.Settings) []string {
	var paths []string
	for _, typed := range s.EnvFiles {
		paths = append(paths, userfile.ResolvePath(s.Dir, typed))
	}
	for _, variable := range s.Variables {
		if variable.File != "" {
			paths = append(paths, userfile.ResolvePath(s.Dir, variable.File))
		}
	}
	return paths
}

// MissingVariables returns the required variables that are unset or empty, sorted.
func MissingVariables(s *settings.Settings) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Variables)), func(name string) bool {
		value, _ := s.Variable(name)
		return value != "" || !s.Variables[name].Required
	})
}

// RequiredFix is the fix for required variables that have no value.
const RequiredFix = "set each in the environment, in one of env_files, or under kustomize_substitutions in the settings"

// RequiredAt returns the place in the settings that makes a variable required.
func RequiredAt(s *settings.Settings, name string) finding.Position {
	return s.Position("variables", name, "required")
}
