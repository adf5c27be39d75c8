package templatevars

import (
	"runtime"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// valuesIn returns the values of a template that uses some variables, with an environment of the test's own.
func valuesIn(t *testing.T, env map[string]string, names ...string) Values {
	lookup := func(name string) (string, bool) { value, found := env[name]; return value, found }
	s, err := settings.Loader{LookupEnv: lookup}.LoadDir(t.TempDir())
	fixture.Check(t, err)

	var template plan.Template
	for _, name := range names {
		template.Variables = append(template.Variables, plan.Variable{Name: name})
	}
	return New(template, s, nil)
}

func TestWhereClusterctlsFileIsFound(t *testing.T) {
	usual := ".config"
	if runtime.GOOS == "darwin" {
		usual = "Library/Application Support"
	}
	const old = "-- .cluster-api/clusterctl.yaml --\nZONE: old\n"
	oldHome := fixture.Dir(t, old)
	home := fixture.Dir(t, old, "-- "+usual+"/cluster-api/clusterctl.yml --\nZONE: usual\n",
		"-- moved/cluster-api/clusterctl.json --\n"+`{"ZONE": "moved"}`, "-- unrelated/cluster-api/clusterctl.yaml --\nOTHER: a")

	for _, test := range []struct {
		env  map[string]string
		want string
	}{
		{map[string]string{"HOME": oldHome}, "old"},
		{map[string]string{"HOME": home}, "usual"},
		{map[string]string{"HOME": home, "XDG_CONFIG_HOME": home + "/moved"}, "moved"},
		{map[string]string{"HOME": home, "XDG_CONFIG_HOME": "moved"}, "usual"},
		{map[string]string{"HOME": home, "XDG_CONFIG_HOME": home + "/absent"}, "old"},
		{map[string]string{"HOME": home, "XDG_CONFIG_HOME": home + "/unrelated"}, ""},
		{map[string]string{"HOME": home, configVariable: oldHome + "/.cluster-api/clusterctl.yaml"}, "old"},
		{map[string]string{"HOME": home, configVariable: ""}, ""},
		{nil, ""},
	} {
		got, _ := valuesIn(t, test.env, "ZONE").Lookup("ZONE")
		fixture.Equal(t, got, test.want)
	}
}

func TestWhatClusterctlsFileGives(t *testing.T) {
	dir := fixture.Dir(t, `-- c.yaml --
providers: [{name: a, url: b, type: CoreProvider}]
images: {all: {tag: v1}}
cert-manager: {version: v1}
UNUSED: [a]
disk_size: 1.10
EMPTY: ""
NOTHING:
EXPORTED: file
NAMESPACE: file
CLUSTER_NAME: file
WORKER_MACHINE_COUNT: 9
`)
	values := valuesIn(t, map[string]string{configVariable: dir + "/c.yaml", "EXPORTED": ""},
		"PROVIDERS", "IMAGES", "DISK_SIZE", "EMPTY", "NOTHING", "EXPORTED", Namespace, ClusterName, "WORKER_MACHINE_COUNT")
	fixture.Check(t, values.Clusterctl.Err)
	fixture.Equal(t, values.Clusterctl.Variables, map[string]string{"DISK_SIZE": "1.10", "EMPTY": ""})
}

func TestMistakesInClusterctlsFile(t *testing.T) {
	for text, want := range map[string]string{
		"A: b\nZONE: \"hunter2":    "c.yaml:2: this is not valid YAML (a quote on this line is not closed); close it",
		"A: b\nZONE: [hunter2]":    "c.yaml:2: ZONE must be a single value, not a list or a map; if it is text, put it in quotes",
		"ZONE: a\nzone: hunter2":   `c.yaml:2: the key "zone" is set twice, on lines 1 and 2; keep one`,
		"export ZONE=hunter2\nB=c": "c.yaml:1: the file must be a map; write `key: value` lines",
	} {
		err := valuesIn(t, map[string]string{configVariable: fixture.Dir(t, "-- c.yaml --\n"+text) + "/c.yaml"}, "ZONE").Clusterctl.Err
		fixture.Fails(t, err, want)
		fixture.Lacks(t, err.Error(), "hunter2")
	}
	fixture.Fails(t, valuesIn(t, map[string]string{configVariable: "absent"}, "ZONE").Clusterctl.Err, "absent", configVariable)
}
