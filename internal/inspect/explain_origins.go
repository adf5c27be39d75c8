package inspect

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Origin says where a key or a variable has its value from. The value is left out, since it may be a credential.
type Origin struct {
	Name string `json:"name"`
	From string `json:"from"`
}

func lines(origins []Origin) (lines []string) {
	for _, origin := range origins {
		lines = append(lines, origin.Name+": "+origin.From)
	}
	return lines
}

// settingsOf returns the keys in the settings that apply to a provider.
func settingsOf(s *settings.Settings, name string) (origins []Origin) {
	add := func(keys ...string) {
		if at := s.Position(keys...); at.Line != 0 {
			origins = append(origins, Origin{strings.Join(keys, "."), at.String()})
		}
	}

	for i, enabled := range s.EnableProviders {
		if at := s.Position("enable_providers", strconv.Itoa(i)); enabled == name && at.Line != 0 {
			origins = append(origins, Origin{"enable_providers", at.String()})
		}
	}
	for _, key := range []string{"management_cluster", "run", "base_image", "capi_version"} {
		add(key)
	}

	debug := s.Debug[name]
	if debug.Continue != nil && *debug.Continue {
		debug.Continue = nil // It may be the default.
	}
	for _, group := range []struct {
		key   string
		value reflect.Value
	}{{"providers", reflect.ValueOf(s.Providers[name])}, {"debug", reflect.ValueOf(debug)}} {
		fields, _ := userfile.Fields(group.value.Type())
		for _, field := range fields {
			if !group.value.FieldByIndex(field.Index).IsZero() {
				add(group.key, name, field.Key)
			}
		}
	}

	if s.ExtraArgs[name] != nil {
		add("extra_args", name)
	}
	if s.TemplateDirs[name] != nil {
		add("template_dirs", name)
	}
	return origins
}

func variablesOf(s *settings.Settings, names []string) (origins []Origin) {
	sources := s.Sources()
	for _, name := range names {
		from := "not set"
		if at, inSettings := sources[name]; inSettings {
			from = at.String()
		} else if _, found := s.Variable(name); found {
			from = "the environment"
		}
		origins = append(origins, Origin{name, from})
	}
	return origins
}
