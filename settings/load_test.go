package settings_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func load(t testing.TB, ending, text string) (*settings.Settings, error) {
	// The example settings name these two files.
	path := filepath.Join(fixture.Dir(t, "-- .env --\n-- id_ed25519.pub --"), "tilt-settings."+ending)
	fixture.Write(t, path, text)
	return settings.Load(path)
}

// meaning is all that a file says, without where it says it.
func meaning(t *testing.T, ending, text string) string {
	t.Helper()
	s, err := load(t, ending, text)
	fixture.Check(t, err)
	fixture.Equal(t, finding.Texts(s.Findings), nil)
	data, err := json.Marshal(s)
	fixture.Check(t, err)
	return string(data)
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

const clean = `enable_providers: [aws, é]
debug:
  aws: {port: 30001, continue: false}
extra_args:
  aws: ["--v=4", "--name=a b"]
`

var variants = map[string]string{
	"bom.yaml":     "\ufeff" + clean,
	"crlf.yaml":    strings.ReplaceAll(clean, "\n", "\r\n"),
	"cr.yaml":      strings.ReplaceAll(clean, "\n", "\r"),
	"utf16le.yaml": inUTF16("\ufeff"+clean, binary.LittleEndian),
	"utf16be.yaml": inUTF16("\ufeff"+clean, binary.BigEndian),
	"flow.yaml":    `{"enable_providers": [aws, é], debug: {aws: {port: 30001, continue: no}}, extra_args: {aws: [--v=4, --name=a b]}}`,
	"json-named-yaml.yaml": "{\n\t\"enable_providers\": [\"aws\", \"é\",],\n\t\"debug\": {\"aws\": {\"port\": 30001, \"continue\": false}},\n" +
		"\t\"extra_args\": {\"aws\": [\"--v=4\", \"--name=a b\"]},\n}",
	"markers.yaml":         "%YAML 1.2\n---\n" + clean + "---\n# nothing\n...\n",
	"yaml-named-json.json": clean,
	"old-keys.yaml":        clean + "azure_location: west\n",
	"empty-keys.yaml":      clean + "provider_repos:\n# - ../a\nkind:\nrun:\nkustomize_substitutions:\n  A:\n",
	"anchors.yaml":         "base: &base {port: 1, continue: false}\nenable_providers: [aws, é]\ndebug:\n  aws: {<<: *base, port: 30001}\nextra_args: {aws: [--v=4, --name=a b]}",
	"strings.yaml":         "enable_providers: aws, é\ndebug: {aws: {port: \"30001\", continue: \"false\"}}\nextra_args: {aws: --v=4 \"--name=a b\"}",
	"map-of-flags.yaml":    "enable_providers: [aws, é]\ndebug: {aws: {port: 30001, continue: no}}\nextra_args: {aws: {v: 4, --name: a b}}",
	"comments.json": "// mine\n{\n\t\"enable_providers\": [\"aws\", \"\\u00e9\",], /* two */\n\t\"debug\": {\"aws\": {\"port\": 30001, \"continue\": false}},\n" +
		"\t\"extra_args\": {\"aws\": [\"--v=4\", \"--name=a b\"]},\n} // end",
}

func TestVariantsReadAsTheCleanFile(t *testing.T) {
	want := meaning(t, "yaml", clean)
	fixture.Contains(t, want, `"enable_providers":["aws","é"]`, `{"port":30001,"continue":false}`, `["--v=4","--name=a b"]`)
	for name, text := range variants {
		t.Run(name, func(t *testing.T) { fixture.Equal(t, meaning(t, filepath.Ext(name)[1:], text), want) })
	}
}

func TestSubstitutionsAreTheTextAsTyped(t *testing.T) {
	s, err := load(t, "yaml", "kustomize_substitutions: {VERSION: 1.30, ACCOUNT: 0123, FLAG: on, BIG: 1e3, DAY: 2024-01-02, EMPTY: ''}")
	fixture.Check(t, err)
	fixture.Equal(t, s.KustomizeSubstitutions, map[string]string{"VERSION": "1.30", "ACCOUNT": "0123", "FLAG": "on", "BIG": "1e3", "DAY": "2024-01-02", "EMPTY": ""})
	s, err = load(t, "json", `{"kustomize_substitutions": {"VERSION": 1.30, "FLAG": true}}`)
	fixture.Check(t, err)
	fixture.Equal(t, s.KustomizeSubstitutions, map[string]string{"VERSION": "1.30", "FLAG": "true"})
}

func TestAnEmptyFileGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "{}", "// nothing\n"} {
		s, err := load(t, "yaml", text)
		fixture.Check(t, err)
		fixture.Equal(t, s.ApplyTimeout, 5*time.Minute)
		fixture.Equal(t, *s.EnableCoreProvider, true)
	}
}

func TestMistakesNameLineCauseAndFix(t *testing.T) {
	const secret = "hunter2"
	for _, test := range []struct {
		ending, text string
		want         []string
	}{
		{"yaml", "debug:\n\taws: {}\n", []string{".yaml:2:", "tab"}},
		{"yaml", "run: pod\n\nrun: host\n", []string{".yaml:3:", "lines 1 and 3"}},
		{"json", "{\"run\": \"pod\",\n\"run\": \"host\"}", []string{".json:2:", "lines 1 and 2"}},
		{"yaml", "debug:\n  aws:\n    port: 70000\n", []string{".yaml:3:", "debug.aws.port", "70000", "65535"}},
		{"yaml", "run: hots\ndeploy_cert_manager: maybe\napply_timeout: soon\n", []string{".yaml:1:", `did you mean "host"`, ".yaml:2:", "true or false", ".yaml:3:", "90s"}},
		{"yaml", "run: pod\n---\nrun: host\n", []string{".yaml:2:", "second document"}},
		{"yaml", "debug:\n- aws\n", []string{".yaml:2:", "must be a map"}},
		{"yaml", "run: pod\nbase_image: caf\xe9\n", []string{".yaml:2:", "UTF-8"}},
		{"yaml", inUTF16(clean, binary.LittleEndian), []string{".yaml:1:", "save the file as UTF-8"}},
		{"yaml", inUTF16("\ufeffrun: pod\nbase_image: a", binary.LittleEndian) + "b", []string{".yaml:2:", "UTF-8"}},
		{"yaml", "run: “host”\n", []string{".yaml:1:", "straight quotes"}},
		{"yaml", "providers:\n  ../x: {context: .}\n", []string{".yaml:2:", "not allowed"}},
		{"yaml", "providers:\n  a:\n    type: infra-structur\n", []string{".yaml:3:", `did you mean "infrastructure"`}},
		{"yaml", "default_registry: example.com/k8s-staging-cluster-api/\n", []string{".yaml:1:", "protected"}},
		{"yaml", "base_image: \"a\\nRUN b\"\n", []string{".yaml:1:", "bare name"}},
		{"yaml", "capi_version: latest\n", []string{".yaml:1:", "v1.12.0"}},
		{"yaml", "kustomize_substitutions:\n  A: *" + secret + "\n", []string{".yaml:2:", "in quotes"}},
		{"yaml", "kustomize_substitutions:\n  A: !" + secret + "\n", []string{".yaml:2:", "in quotes"}},
		{"yaml", "kustomize_substitutions:\n  A: &" + secret + "\n", []string{".yaml:2:", "in quotes"}},
		{"yaml", "kustomize_substitutions:\n  A: {" + secret + "}\n", []string{".yaml:2:", "in quotes"}},
		{"json", "{\"kustomize_substitutions\":\n{\"A\": " + secret + "}}", []string{".json:2:", "not valid JSON"}},
	} {
		t.Run(test.text, func(t *testing.T) {
			_, err := load(t, test.ending, test.text)
			fixture.Fails(t, err, test.want...)
			fixture.Lacks(t, err.Error(), secret)
			var first *finding.Finding
			if !errors.As(err, &first) || first.Position.Line == 0 || first.Cure == "" {
				t.Errorf("want a finding with a line and a cure, got %#v", first)
			}
		})
	}
}

func TestUnknownKeysWarnWithTheNearestName(t *testing.T) {
	s, err := load(t, "yaml", "enable_provider: [a]\nDebug: {}\nkind:\n  extraMounts: []\n")
	fixture.Check(t, err)
	fixture.Contains(t, strings.Join(finding.Texts(s.Findings), "\n"), `.yaml:1: unknown key "enable_provider" is ignored; did you mean "enable_providers"?`, `"debug"?`, `"extra_mounts"?`)
}

func TestAKeyThatCannotNameAVariableWarns(t *testing.T) {
	for text, want := range map[string]string{
		"kustomize_substitutions:\n  my-region: x":             `"my-region"`,
		"kustomize_substitutions:\n  ${REGION}: x":             `"${REGION}"`,
		"kustomize_substitutions:\n  cloud.region: x":          `"cloud.region"`,
		"kustomize_substitutions:\n  '': x":                    `""`,
		"kustomize_substitutions:\n  {TOKEN=hunter2}":          `"TOKEN..."`,
		"kustomize_substitutions:\n  {TOKEN:hunter2}":          `"TOKEN..."`,
		"kustomize_substitutions:\n  TOKEN hunter2: x":         `"TOKEN..."`,
		"variables:\n  my-region: {base64: true}":              `"my-region"`,
		"templates: {small: {variables: {\n  my-region: x }}}": `"my-region"`,
	} {
		s, err := load(t, "yaml", text)
		fixture.Check(t, err)
		warnings := strings.Join(finding.Texts(s.Findings), "\n")
		fixture.Contains(t, warnings, ".yaml:2: ", want+" cannot be a variable's name", "letters, digits and underscores")
		fixture.Lacks(t, warnings, "hunter2")
	}

	s, err := load(t, "yaml", "kustomize_substitutions: {lower_case: a, _A1: b, 1ST: c, GRÖSSE: d, EMPTY: }")
	fixture.Check(t, err)
	fixture.Equal(t, s.Findings, nil)
}

func TestYAMLWinsOverJSON(t *testing.T) {
	s, err := settings.LoadDir(fixture.Dir(t, "-- tilt-settings.yaml --\nrun: host\n-- tilt-settings.json --\n{\"run\": \"pod\"}"))
	fixture.Check(t, err)
	fixture.Equal(t, s.Run, "host")
	fixture.Contains(t, finding.Texts(s.Findings)[0], "tilt-settings.json is ignored")
}

func TestAFileWithAlmostTheRightNameIsPointedOut(t *testing.T) {
	s, err := settings.LoadDir(fixture.Dir(t, "-- tilt_settings.YAML --\nrun: host"))
	fixture.Check(t, err)
	fixture.Contains(t, finding.Texts(s.Findings)[0], "tilt_settings.YAML is not read; rename it to tilt-settings.yaml")
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, test := range map[string]struct{ text, limit string }{
		"size":         {"# " + strings.Repeat("x", 1<<20), "1 MiB"},
		"depth":        {"a: " + strings.Repeat("[", 64) + strings.Repeat("]", 64), "64 levels"},
		"great depth":  {"a: " + strings.Repeat("[", 50_000), "64 levels"},
		"JSON depth":   {strings.Repeat(`{"a":`, 100_000), "64 levels"},
		"own alias":    {"a: &a [*a]", "64 levels"},
		"aliases":      {bomb, "100000 values"},
		"values":       {"a: [" + strings.Repeat("1,", 400_000) + "]", "100000 values"},
		"words":        {"enable_providers: " + strings.Repeat("a ", 200_000), "100000 values"},
		"aliased text": {"a: &a " + strings.Repeat("x", 500_000) + "\nb: [" + strings.Repeat("*a,", 100) + "]", "4 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, "yaml", test.text)
			fixture.Fails(t, err, "limit", test.limit)
		})
	}
	_, err := load(t, "yaml", "x-a: "+strings.Repeat("[", 63)+strings.Repeat("]", 63))
	fixture.Check(t, err)
}
