package settings_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func TestSettingsSurviveBeingMarshalledAndLoaded(t *testing.T) {
	_, example, _ := strings.Cut(fixture.Read(t, "../tilt-settings.example.yaml"), "\n\n")
	for name, text := range map[string]string{
		"every key":     regexp.MustCompile(`(?m)^( *)# `).ReplaceAllString(example, "$1"),
		"the defaults":  "",
		"a short time":  "apply_timeout: 1500ms",
		"empty lists":   "enable_providers: []\ntemplate_dirs: {a: []}\nproviders: {a: {live_reload_deps: [], build_tags: []}}",
		"awkward texts": "kustomize_substitutions: {A: '', B: '0123', C: \"a\\nb\", D: 'null', E: 'a // b', F: '*x'}",
	} {
		want, err := load(t, "yaml", text)
		fixture.Check(t, err)
		for ending, marshal := range map[string]func(any) ([]byte, error){"json": json.Marshal, "yaml": yaml.Marshal} {
			t.Run(name+" as "+ending, func(t *testing.T) {
				data, err := marshal(want)
				fixture.Check(t, err)
				got, err := load(t, ending, string(data))
				fixture.Check(t, err)
				fixture.Equal(t, finding.Texts(got.Findings), nil)
				sameKeys(t, got, want)

				var unmarshalled settings.Settings
				fixture.Check(t, yaml.Unmarshal(data, &unmarshalled))
				sameKeys(t, &unmarshalled, want)
			})
		}
	}
}

// sameKeys compares the fields that a file can set.
func sameKeys(t *testing.T, got, want *settings.Settings) {
	t.Helper()
	fields, _ := userfile.Fields(reflect.TypeFor[settings.Settings]())
	for _, field := range fields {
		value := func(s *settings.Settings) any { return reflect.ValueOf(*s).FieldByIndex(field.Index).Interface() }
		fixture.Equal(t, value(got), value(want))
	}
}
