package session

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func TestResolve(t *testing.T) {
	const listed, onEmbedded, embedded = "enable_providers: [a]", "management_cluster: embedded", "the embedded cluster"
	running := &loop.Record{Context: "loops", Kubeconfig: "copy", Choices: loop.Choices{Cluster: settings.ClusterKind}}

	for name, test := range map[string]struct {
		settings string
		facts    Facts
		// want is the embedded cluster, or the context and its kubeconfig.
		want string
	}{
		"nothing names one":           {listed, Facts{}, ""},
		"--kube-context":              {listed, Facts{Flags: Flags{KubeContext: "mine"}}, "mine"},
		"--cluster kind":              {onEmbedded, Facts{Flags: Flags{Cluster: "kind"}}, "kind-capi-test"},
		"--cluster embedded":          {listed, Facts{Flags: Flags{Cluster: "embedded"}}, embedded},
		"the settings":                {onEmbedded, Facts{}, embedded},
		"a person's context":          {onEmbedded, Facts{Flags: Flags{KubeContext: "mine"}}, "mine"},
		"Tilt's context":              {onEmbedded, Facts{Flags: Flags{KubeContext: "mine"}, IsFromTilt: true}, embedded},
		"a running loop":              {onEmbedded, Facts{Running: running}, "loops copy"},
		"a flag over a running loop":  {listed, Facts{Running: running, Flags: Flags{KubeContext: "mine"}}, "mine"},
		"an embedded one at rest":     {"run: host", Facts{HasEmbedded: true}, embedded},
		"that, with no settings":      {"", Facts{HasEmbedded: true}, embedded},
		"that, with settings of kind": {listed, Facts{HasEmbedded: true}, ""},
		"that, once it is kept":       {listed, Facts{LastUp: loop.LastUp{KeepsEmbedded: true}}, embedded},

		"up with no settings":        {"", Facts{Purpose: ToStart}, embedded},
		"up with settings":           {listed, Facts{Purpose: ToStart}, "kind-capi-test"},
		"up --cluster kind":          {"", Facts{Purpose: ToStart, Flags: Flags{Cluster: "kind"}}, "kind-capi-test"},
		"up --kube-context":          {onEmbedded, Facts{Purpose: ToStart, Flags: Flags{KubeContext: "mine"}}, "mine"},
		"up after another's loop":    {listed, Facts{Purpose: ToStart, Running: running}, "kind-capi-test"},
		"doctor with no settings":    {"", Facts{Purpose: ToExamine}, embedded},
		"doctor beside our Tiltfile": {"", Facts{Purpose: ToExamine, HasTiltfile: true}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CAPI_KIND_CLUSTER_NAME", "")
			s, err := settings.LoadDir(fixture.Dir(t, "-- tilt-settings.yaml --\n"+test.settings))
			fixture.Check(t, err)
			test.facts.Settings, test.facts.HasOwnSettings = s, test.settings != ""

			target := Resolve(test.facts)
			got := strings.TrimSpace(target.Context + " " + target.Kubeconfig)
			if target.IsEmbedded {
				got = embedded
			}
			fixture.Equal(t, got, test.want)
		})
	}
}

func TestSettingsThatNameNoCluster(t *testing.T) {
	for text, want := range map[string][2]bool{
		"kustomize_substitutions: {TOKEN: x}":  {true, true},
		"debug: {a: {port: 30000}}\nrun: host": {true, true},
		"enable_providers: [a]":                {false, true},
		"provider_repos: [../cluster-api]":     {false, true},
		"management_cluster: kind":             {false, false},
		"default_registry: localhost:5000":     {false, false},
		"run: pod":                             {false, false},
	} {
		s, err := settings.LoadDir(fixture.Dir(t, "-- tilt-settings.yaml --\n"+text))
		fixture.Check(t, err)
		isDefault := func(last loop.LastUp) bool {
			return Resolve(Facts{Purpose: ToStart, Settings: s, LastUp: last}).IsDefault
		}
		got := [2]bool{isDefault(loop.LastUp{}), isDefault(loop.LastUp{KeepsEmbedded: true})}
		if got != want {
			t.Errorf("with %q, embedded in a new folder and in one that had it: got %v, want %v", text, got, want)
		}
	}
}
