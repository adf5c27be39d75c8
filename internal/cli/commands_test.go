package cli

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Each of these scripts starts with the provider "a" of the fixtures, and a fake cluster of its own.
// `create FILE` makes objects as a user would, and `has NAME` checks for one.
func TestScriptsOnACluster(t *testing.T) {
	cluster := func(ts *testscript.TestScript) *fakeapi.Server { return ts.Value("cluster").(*fakeapi.Server) }
	testscript.Run(t, testscript.Params{
		Dir: "testdata/cluster",
		Setup: func(env *testscript.Env) error {
			fixture.Extract(t, env.WorkDir+"/repos", fixture.Provider("a"))
			api := fakeapi.Start(t)
			for _, kind := range []string{"Cluster", "ClusterClass"} {
				api.Create(fixture.CRD(kind, "cluster.x-k8s.io", "v1beta2"))
			}
			env.Values["cluster"] = api
			env.Setenv("XDG_STATE_HOME", env.WorkDir+"/state")
			env.Setenv("KUBECONFIG", api.Kubeconfig)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":  exits,
			"create": func(ts *testscript.TestScript, _ bool, args []string) { cluster(ts).Create(ts.ReadFile(args[0])) },
			"has": func(ts *testscript.TestScript, negated bool, args []string) {
				if cluster(ts).Has(args[0]) == negated {
					ts.Fatalf("the cluster has %q", cluster(ts).Names(""))
				}
			},
		},
	})
}
