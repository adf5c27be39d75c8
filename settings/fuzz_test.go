package settings_test

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

type bothFiles struct {
	Settings settings.Settings
	Entries  []provider.Entry
}

func read(name, text string) (into bothFiles, err error) {
	file, err := userfile.Parse(name, []byte(text))
	if err != nil {
		return into, err
	}
	if file.IsList() {
		file.Decode(&into.Entries)
	} else {
		file.Decode(&into.Settings)
	}
	return into, file.Err()
}

// FuzzReader checks that nothing panics, that every error names the file, and that how a file is saved changes nothing.
func FuzzReader(f *testing.F) {
	for name, text := range variants {
		f.Add(text, strings.HasSuffix(name, ".json"))
	}
	f.Add("- name: a\n  config: {image: b, generate: {command: make, paths: api}, additional_docker_build_commands: [a, b]}\n", false)
	f.Add("kind: {extra_mounts: {hostPath: a}}\napply_timeout: 9\na: &a [*a]", false)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		name := map[bool]string{false: "file.yaml", true: "file.json"}[isJSON]
		plain, err := read(name, text)
		if err != nil {
			fixture.Contains(t, err.Error(), name)
			return
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			return
		}
		fromWindows, err := read(name, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
		fixture.Check(t, err)
		if !reflect.DeepEqual(plain, fromWindows) {
			t.Fatalf("%+v became %+v", plain, fromWindows)
		}
	})
}
