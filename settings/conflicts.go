package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

func (s *Settings) inDefaults(at finding.Position) bool {
	return s.DefaultsPath != "" && at.File == s.DefaultsPath
}

// choice is one of several keys of which only one can count, with the way to unset it.
type choice struct {
	keys  []string
	isSet bool
	unset func()
}

// settleConflicts leaves one source for each variable and each provider.
func (s *Settings) settleConflicts() {
	for _, name := range slices.Sorted(maps.Keys(s.Variables)) {
		variable := s.Variables[name]
		s.keepOne(s.substitution(name),
			choice{[]string{"variables", name, "command"}, len(variable.Command) > 0, func() { variable.Command = nil }},
			choice{[]string{"variables", name, "file"}, variable.File != "", func() { variable.File = "" }})
		s.Variables[name] = variable
	}
	for name, isSet := range map[string]bool{
		"KUBERNETES_VERSION": s.KubernetesVersion != "", "WORKER_MACHINE_COUNT": s.WorkerMachineCount != "",
		"CONTROL_PLANE_MACHINE_COUNT": s.ControlPlaneMachineCount != "",
	} {
		// In one file the substitution wins, as it did when these keys were ignored.
		substitution := s.substitution(name)
		if isSet && s.inDefaults(s.Position(substitution.keys...)) && !s.inDefaults(s.Position(strings.ToLower(name))) {
			substitution.unset()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Providers)) {
		config := s.Providers[name]
		key := func(keys ...string) []string { return append([]string{"providers", name}, keys...) }
		unsetRelease := func() {
			config.Release = ""
			if s.inDefaults(s.Position(key("version")...)) {
				config.Version = ""
			}
		}
		s.keepOne(choice{key("release"), config.Release != "", unsetRelease},
			choice{key("context"), config.Context != "", func() { config.Context = "" }})
		s.keepOne(choice{key("helm", "chart"), config.Helm != nil && config.Helm.Chart != "", func() { config.Helm = nil }},
			choice{key("kustomize_folder"), config.KustomizeFolder != "", func() { config.KustomizeFolder = "" }})
		s.Providers[name] = config
	}
}

func (s *Settings) substitution(name string) choice {
	_, isSet := s.KustomizeSubstitutions[name]
	return choice{[]string{"kustomize_substitutions", name}, isSet, func() { delete(s.KustomizeSubstitutions, name) }}
}

// keepOne lets a key in the personal file unset the others in the defaults. Two in one file are a mistake.
func (s *Settings) keepOne(choices ...choice) {
	choices = slices.DeleteFunc(choices, func(c choice) bool { return !c.isSet })
	isDefault := func(c choice) bool { return s.inDefaults(s.Position(c.keys...)) }
	kept := slices.DeleteFunc(slices.Clone(choices), isDefault)
	if len(kept) == 0 {
		kept = choices
	}
	for _, c := range choices {
		if !slices.ContainsFunc(kept, func(other choice) bool { return slices.Equal(other.keys, c.keys) }) {
			c.unset()
		}
	}
	if len(kept) > 1 {
		message := fmt.Sprintf("%s and %s are both set", strings.Join(kept[0].keys, "."), strings.Join(kept[1].keys, "."))
		s.source.Report(s.Position(kept[1].keys...), message, "keep one")
		kept[1].unset()
	}
}
