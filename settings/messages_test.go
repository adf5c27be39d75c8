package settings

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func loadText(t *testing.T, text string) (*Settings, error) {
	path := filepath.Join(t.TempDir(), "tilt-settings.yaml")
	fixture.Write(t, path, text)
	return Load(path)
}

func TestASyntaxErrorNamesItsOwnLineAndCause(t *testing.T) {
	const head = "# A comment.\nkustomize_substitutions:\n  B: |\n    one\n    \ta tab is legal here\n"
	for tail, want := range map[string]string{
		"  C: \"x\" \"y\"\n  D: two\n":            ":6: this is not valid YAML",
		"  C: two\n D: three\n":                   ":7: this is not valid YAML",
		"  C: a: b\n  D: |\n    x\n    \ttab\n":   ":6: this is not valid YAML",
		"  C: \"open\n  D: two\n  E: \"three\"\n": ":6: this is not valid YAML (a quote on this line is not closed)",
		"  C: 'open\n  D: two\n":                  ":6: this is not valid YAML (a quote on this line is not closed)",
		"  C: two\n\tD: three\n":                  ":7: this line is indented with a tab",
		"  C: two # *x\n  D: *x\n":                ":7: this alias has no anchor",
		"allowed_contexts: [a, b\nbase_image: c":  ":6: this is not valid YAML",
	} {
		_, err := loadText(t, head+tail)
		fixture.Fails(t, err, "tilt-settings.yaml"+want)
	}
}

func TestANoBreakSpaceIsText(t *testing.T) {
	s, err := loadText(t, "# Note:\u00a0a\nkustomize_substitutions: # b:\u00a0c\n  A: 'd:\u00a0e'\n  B: |-\n    \u00a0f\n")
	fixture.Check(t, err)
	fixture.Equal(t, s.KustomizeSubstitutions, map[string]string{"A": "d:\u00a0e", "B": "\u00a0f"})
}

func TestOnlyASlipGetsASuggestion(t *testing.T) {
	for key, meant := range map[string]string{
		"caaph_version": "", "capz_version": "", "kind_version": "", "default_region": "",
		"capi_vresion": "capi_version", "cpai_version": "capi_version", "enabled_providers": "enable_providers",
		"extra_arg": "extra_args", "allowed_k8s_contexts": "allowed_contexts", "providerRepos": "provider_repos",
	} {
		s, err := loadText(t, key+": a")
		fixture.Check(t, err)
		_, suggestion, _ := strings.Cut(finding.Texts(s.Findings)[0], "did you mean ")
		fixture.Equal(t, key+" "+strings.Trim(suggestion, `"?`), key+" "+meant)
	}
}

func TestAPipeIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tilt-settings.yaml")
	fixture.Check(t, syscall.Mkfifo(path, 0o600))
	_, err := Load(path)
	fixture.Fails(t, err, path, "a pipe or a device")
}
