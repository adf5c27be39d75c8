package render

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func chartIn(t *testing.T) provider.Helm {
	dir := fixture.Dir(t, "-- chart/Chart.yaml --\n")
	return provider.Helm{Chart: filepath.Join(dir, "chart"), Release: "-release", Namespace: "own"}
}

func TestHelmGetsEachPathWhole(t *testing.T) {
	chart := chartIn(t)
	chart.Values = []string{`/a,b "c".yaml`}
	asked := filepath.Join(t.TempDir(), "asked")
	t.Setenv("ASKED", asked)
	fixture.Program(t, "helm", `printf '%s\n' "$@" >"$ASKED"`)
	_, err := Chart(t.Context(), chart, cache.NewRecorder(nil))
	fixture.Check(t, err)
	fixture.Equal(t, strings.Split(strings.TrimSpace(fixture.Read(t, asked)), "\n"), []string{
		"template", "--include-crds", "--namespace=own", `--values="/a,b ""c"".yaml"`, "--", "-release", chart.Chart,
	})
}

func TestRenderGivesWhatAnInstallWouldCreate(t *testing.T) {
	hook := func(name, when string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", annotations: {helm.sh/hook: '" + when + "'}}}\n"
	}
	const namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: own}}\n"
	for output, want := range map[string][]string{
		hook("a", "") + hook("b", "test") + hook("c", "pre-upgrade,pre-install") + hook("d", "pre-delete"): {"Namespace own", "Pod a", "Pod c"},
		hook("a", "") + namespace: {"Pod a", "Namespace own"},
	} {
		fixture.Program(t, "helm", "cat <<'END'\n"+output+"END")
		objects, err := Chart(t.Context(), chartIn(t), cache.NewRecorder(nil))
		fixture.Check(t, err)
		var got []string
		for _, o := range objects {
			got = append(got, o.Ref().String())
		}
		fixture.Equal(t, got, want)
	}
}

func TestAFailureHasItsFix(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'found in Chart.yaml, but missing in charts/ directory' >&2; exit 1": "run: helm dependency update",
		"echo 'parse error at templates/a.yaml:3' >&2; exit 1":                     "templates/a.yaml:3",
		"echo 'just words'": "reading helm's output",
	} {
		fixture.Program(t, "helm", script)
		_, err := Chart(t.Context(), chartIn(t), cache.NewRecorder(nil))
		fixture.Fails(t, err, want)
	}
	_, err := Chart(t.Context(), provider.Helm{Chart: filepath.Join(t.TempDir(), "absent")}, cache.NewRecorder(nil))
	fixture.Fails(t, err, "does not exist; set helm.chart")
}
