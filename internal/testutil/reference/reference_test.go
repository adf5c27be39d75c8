package reference

import (
	"encoding/json"
	"flag"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

var update = flag.Bool("update", false, "write the schemas and the tables")

const root = "../../../"

var settingsType, entryType, configType = reflect.TypeFor[settings.Settings](), reflect.TypeFor[provider.Entry](), reflect.TypeFor[provider.Config]()

func comments(t *testing.T) Comments {
	c, err := ReadComments(root+"settings/settings.go", root+"provider/config.go")
	fixture.Check(t, err)
	return c
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		fixture.Write(t, root+path, want)
	}
	if fixture.Read(t, root+path) != want {
		t.Errorf("%s is out of step with the Go types; run `make generate`", path)
	}
}

func TestSchemasAndTablesAreInStep(t *testing.T) {
	c := comments(t)
	const entry = "#/definitions/entry"
	for name, schema := range map[string]*jsonschema.Schema{
		settings.FileBase: c.Schema(settingsType, userfile.Field{}),
		provider.FileBase: {
			Definitions: map[string]*jsonschema.Schema{"entry": c.Schema(entryType, userfile.Field{})},
			AnyOf:       []*jsonschema.Schema{{Ref: entry}, {Type: "array", Items: &jsonschema.Schema{Ref: entry}}},
		},
	} {
		schema.Schema, schema.Title = "http://json-schema.org/draft-07/schema#", name
		data, err := json.MarshalIndent(schema, "", "  ")
		fixture.Check(t, err)
		expectFile(t, "schemas/"+name+".schema.json", string(data)+"\n")
	}
	const start, end = "<!-- keys: make generate -->\n", "<!-- end -->"
	for page, keys := range map[string][]Key{"docs/reference/settings.md": c.Keys(settingsType, configType, ""), "docs/reference/provider-file.md": c.Keys(configType, nil, "")} {
		for _, key := range keys {
			if key.Description == "" {
				t.Errorf("%s has no comment", key.Path)
			}
		}
		text := fixture.Read(t, root+page)
		fixture.Contains(t, text, start, end)
		before, _, _ := strings.Cut(text, start)
		_, after, _ := strings.Cut(text, end)
		expectFile(t, page, before+start+Table(keys)+end+after)
	}
}

func validate(t *testing.T, name, text string) error {
	var schema jsonschema.Schema
	fixture.Check(t, json.Unmarshal([]byte(fixture.Read(t, root+"schemas/"+name+".schema.json")), &schema))
	resolved, err := schema.Resolve(nil)
	fixture.Check(t, err)
	var instance any
	fixture.Check(t, yaml.Unmarshal([]byte(text), &instance))
	return resolved.Validate(instance)
}

func TestTheExampleShowsEveryKeyAndIsValid(t *testing.T) {
	_, body, _ := strings.Cut(fixture.Read(t, root+"tilt-settings.example.yaml"), "\n\n")
	uncommented := regexp.MustCompile(`(?m)^( *)# `).ReplaceAllString(body, "$1")
	s, err := settings.LoadDir(fixture.Dir(t, "-- .env --\n-- id_ed25519.pub --\n-- tilt-settings.yaml --\n"+uncommented))
	fixture.Check(t, err)
	fixture.Equal(t, s.Findings, nil)
	fixture.Check(t, validate(t, settings.FileBase, uncommented))
	for _, key := range comments(t).Keys(settingsType, configType, "") {
		fixture.Contains(t, " "+strings.ReplaceAll(uncommented, "\n", " "), " "+key.Path[strings.LastIndex(key.Path, ".")+1:]+":")
	}
}

func TestSchemasCatchMistakes(t *testing.T) {
	fixture.Check(t, validate(t, provider.FileBase, fixture.Read(t, root+"examples/ipam-example/tilt-provider.yaml")))
	fixture.Check(t, validate(t, provider.FileBase, "- {name: a, config: {manager_name: old}}"))
	fixture.Fails(t, validate(t, provider.FileBase, "{name: a, config: {imag: a}}"), "imag")
	fixture.Fails(t, validate(t, settings.FileBase, "debug: {a: {port: 70000}}"), "maximum")
}
