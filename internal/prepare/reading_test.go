package prepare

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  text: |\n    one\n    --- two\n"
}

func inFlow(name string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {text: "one\n--- two\n"}}`
}

// nested returns a line that makes a document some levels deep.
func nested(levels int) string {
	return "x: " + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "\n"
}

func TestEveryDocumentIsReadHoweverItIsSaved(t *testing.T) {
	clean := configMap("one") + "---\n" + configMap("two")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	fixture.Check(t, err)
	forms := map[string]string{
		"Windows":              "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":               utf16,
		"old Mac":              strings.ReplaceAll(clean, "\n", "\r"),
		"appended":             "\ufeff" + configMap("one") + "\ufeff---\n" + configMap("two"),
		"on the marker's line": "--- " + inFlow("one") + "\n--- " + inFlow("two"),
		"with end markers":     "%YAML 1.2\n---\n" + configMap("one") + "...\n--- !!map\n" + configMap("two") + "...\n",
		"with empty documents": "---\n---\n# none\n--- # x\n" + configMap("one") + "---\t\n" + configMap("two") + "---",
	}
	for settings, file := range map[string]string{
		"": "a/config/default/more.yaml", "providers: {a: {additional_resources: extra.yaml}}": "a/extra.yaml",
	} {
		digestWith := func(t *testing.T, text string) string {
			dir := one(t, settings)
			fixture.Write(t, filepath.Join(dir, file), text)
			return prepared(t, dir).Provider("a").Digest
		}
		want := digestWith(t, clean)
		for name, text := range forms {
			t.Run(name, func(t *testing.T) { fixture.Equal(t, digestWith(t, text), want) })
		}
	}
}

func TestADocumentThatCannotBeReadIsAnErrorOnItsLine(t *testing.T) {
	for text, want := range map[string]string{
		inFlow("one") + "\n" + inFlow("two"):                "more.yaml:2: this is not valid YAML",
		configMap("one") + "---\nkind: A\nb: \"c\" \"d\"\n": "more.yaml:11: this is not valid YAML",
		configMap("one") + "# caf\xe9\n":                    "more.yaml:9: this line is not UTF-8",
	} {
		fixture.Fails(t, attempt(t, one(t, "", more("a", text))).Err(), want)
	}
}

func TestInputPastALimitFailsItsProviderAlone(t *testing.T) {
	exploding := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		exploding += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + "]\n"
	}
	text := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o644) }
	}
	huge := func(path string) error {
		fixture.Write(t, path, "")
		return os.Truncate(path, 2<<30)
	}
	pipe := func(path string) error {
		fixture.Check(t, os.Remove(path))
		return syscall.Mkfifo(path, 0o600)
	}
	inlinePatch := "resources: [manager.yaml]\npatches:\n- patch: |\n    " + strings.ReplaceAll(exploding, "\n", "\n    ")
	const tooDeep = "nesting is over the limit of 64 levels"
	for _, test := range []struct {
		file  string
		write func(path string) error
		want  string
	}{
		{"config/default/more.yaml", huge, "limit of 32 MiB"},
		{"config/default/more.yaml", pipe, "a pipe or a device"},
		{"config/default/more.yaml", text(configMap("one") + exploding), "limit of 100000 values"},
		{"config/default/more.yaml", text(configMap("one") + "a: &a [*a]\n"), ":9: this alias contains itself"},
		{"config/default/more.yaml", text("a: [" + strings.Repeat("1,", 2_000_000) + "]"), "limit of 2000000"},
		{"config/default/kustomization.yaml", text(inlinePatch), "limit of 100000 values"},
		{"config/default/more.yaml", text(configMap("one") + nested(65)), ":9: " + tooDeep},
		{"extra.yaml", text(configMap("one") + nested(65)), ":9: " + tooDeep},
		{"metadata.yaml", text(nested(65)), ":1: " + tooDeep},
		{"extra.yaml", huge, "limit of 32 MiB"},
		{"extra.yaml", text(configMap("one") + exploding), "limit of 100000 values"},
		{"templates/cluster-template.yaml", huge, "limit of 16 MiB"},
		{"metadata.yaml", huge, "limit of 1 MiB"},
		{"metadata.yaml", text(exploding), "limit of 100000 values"},
	} {
		settings := fixture.Settings("providers: {a: {type: ipam, additional_resources: extra.yaml}}", "a", "b")
		dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), settings, "-- a/extra.yaml --")
		fixture.Check(t, test.write(filepath.Join(dir, "a", test.file)))
		result := attempt(t, dir)
		fixture.Contains(t, result.Provider("a").Error, test.file, test.want)
		fixture.Equal(t, result.Provider("b").Error, "")
	}
}

func TestAChartsOutputHasALimit(t *testing.T) {
	fixture.Program(t, "helm", "exec yes")
	dir := one(t, "providers: {a: {helm: {chart: config}}}")
	fixture.Fails(t, attempt(t, dir).Err(), "the chart's output is over the limit of 32 MiB")
}

func TestHugeSettingsAreRefusedUnread(t *testing.T) {
	dir := one(t, "")
	fixture.Check(t, os.Truncate(filepath.Join(dir, "tilt-settings.yaml"), 1<<40))
	refused(t, dir, "tilt-settings.yaml", "limit of 1 MiB")
}
