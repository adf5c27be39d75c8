package prepare

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func deployment(name, containerName string) string {
	return "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {template: {spec: " +
		"{containers: [{name: " + containerName + ", image: 'controller:latest'}]}}}}\n"
}

func TestWorkloadsWithOnePlaceholderNeedAChoice(t *testing.T) {
	both := "-- " + manager + " --\n" + deployment("first", "manager") + deployment("x-second", "agent")
	fixture.Fails(t, attempt(t, one(t, "", both)).Err(), "set `workload`", "Deployment first", "Deployment x-second")
	fixture.Fails(t, attempt(t, one(t, "providers: {a: {workload: third}}", both)).Err(), `no workload "third"`, "first")
	for _, config := range []string{"workload: x-second", "workload: deployment/x-second", "go_main: cmd/second"} {
		result := prepared(t, one(t, "providers: {a: {"+config+"}}", both))
		fixture.Equal(t, result.Provider("a").Controller.Name, "x-second")
	}
}

func TestTypeAndVersionAreFoundInTheirUsualPlaces(t *testing.T) {
	const extension = "{apiVersion: runtime.cluster.x-k8s.io/v1beta2, kind: ExtensionConfig, metadata: {name: a}}"
	const metadata = "-- a/config/metadata/metadata.yaml --\nreleaseSeries: [{major: 2, minor: 3}]"
	const clusterctl = "-- a/clusterctl-settings.json --\n" + `{"name": "ipam-b", "config": {"nextVersion": "v4.5.6"}}`

	result := prepared(t, one(t, "", more("a", extension), metadata))
	fixture.Equal(t, result.Provider("a").Type, provider.RuntimeExtension)
	fixture.Equal(t, result.Provider("a").Version+warnings(result), "v2.3.99")

	result = prepared(t, one(t, "", clusterctl))
	fixture.Equal(t, result.Provider("a").ClusterctlLabel+" "+result.Provider("a").Version+warnings(result), "ipam-b v4.5.6")

	fixture.Contains(t, warnings(prepared(t, one(t, "", more("a", extension)))), "no metadata.yaml", "v0.0.99")
}

func TestAnOverrideKeepsTheOtherKeysOfHelmAndGenerate(t *testing.T) {
	const own = "-- a/tilt-provider.yaml --\nname: a\nconfig: {helm: {chart: chart, release: r}, generate: {command: [x], paths: y}}"
	project, err := Open(Options{Dir: one(t, "providers: {a: {helm: {values: dev.yaml}, generate: {paths: z}}}", own)})
	fixture.Check(t, err)
	config := project.Catalog.Enabled[0].Config
	fixture.Equal(t, *config.Helm, provider.Helm{Chart: "chart", Release: "r", Values: []string{"dev.yaml"}})
	fixture.Equal(t, *config.Generate, provider.Generate{Command: []string{"x"}, Paths: []string{"z"}})

	refused(t, one(t, "providers: {a: {helm: {values: dev.yaml}}}"), "tilt-settings.yaml:4", "helm needs a chart")
}

func TestObservabilityAsABoolean(t *testing.T) {
	fixture.Equal(t, len(prepared(t, one(t, "deploy_observability: false")).Addons), 0)
	refused(t, one(t, "deploy_observability: true"), "tilt-settings.yaml:4", "a list of tools", "grafana", "prometheus")
}

func TestAKeyWithNoEffectIsWarnedOf(t *testing.T) {
	const unbuilt = "-- a/tilt-provider.yaml --\nname: a"
	for _, test := range []struct{ settings, archive, want string }{
		{"extra_args: {feature_gates: X=true}", "", "extra_args.feature_gates is ignored"},
		{"debug: {manager: {port: 30000}}", "", "debug.manager is ignored"},
		{"template_dirs: {templates: x}", "", "template_dirs.templates is ignored"},
		{"templates: {variables: {before: x}}", "", "templates.variables is ignored"},
		{"debug: {a: {continue: false}}", "", "`continue: false` has no effect"},
		{"debug: {a: {metrics_port: 1}}\nproviders: {a: {ldflags: -s}}", unbuilt, "not built from source: debug, ldflags"},
	} {
		fixture.Contains(t, warnings(prepared(t, one(t, test.settings, test.archive))), test.want)
	}
	const forOthers = "debug: {b: {port: 1}, docker: {port: 2}}\nextra_args: {b: -v}\ntemplates: {b/default: {before: x}}"
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), fixture.Settings(forOthers, "a", "b"))
	edit(t, dir, "tilt-settings.yaml", "enable_providers: [a, b]", "enable_providers: a")
	fixture.Lacks(t, warnings(prepared(t, dir)), "ignored")
}

func TestAnAddonsErrorNamesItsOwnKey(t *testing.T) {
	for _, folder := range []string{"missing", "a"} {
		err := attempt(t, one(t, "additional_kustomizations:\n  creds: "+folder)).Err()
		fixture.Fails(t, err, "tilt-settings.yaml:5", "set additional_kustomizations.creds")
	}
}

func TestNamesInAnotherScriptStayDistinct(t *testing.T) {
	const templates = "-- a/templates/cluster-template-один.yaml --\n-- a/templates/cluster-template-два.yaml --"
	result := prepared(t, one(t, "providers: {a: {label: 云}}", templates))
	fixture.Equal(t, result.Provider("a").Label, "a")
	fixture.Lacks(t, resourceNames(result), "unnamed", "-2")
}

func TestAWorkspaceAboveTheRepoRebuilds(t *testing.T) {
	dir := one(t, "", "-- a/go.mod --\nmodule a")
	before := prepared(t, dir)
	work := filepath.Join(dir, "go.work")
	fixture.Equal(t, slices.Contains(before.Watch, work), true)

	fixture.Write(t, work, "use ./a")
	binary := resource(t, prepared(t, dir), "a_binary")
	fixture.Equal(t, slices.Contains(binary.Watch, work), true)
	fixture.Lacks(t, binary.Digest, resource(t, before, "a_binary").Digest)
}

func TestOneProvidersFailingRemoteHoldsUpNoOthersCommand(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	remote := "-- b/config/default/kustomization.yaml --\nresources: ['" + server.URL + "/crds.yaml']"
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), fixture.Settings("", "a", "b"), remote)
	failure := attempt(t, dir).Provider("b").Error
	verbFor := func(name string) (requested bool) {
		before := requests.Load()
		result, err := Run(t.Context(), Options{Dir: dir, ForCommand: true, Subject: name})
		fixture.Check(t, err)
		fixture.Equal(t, result.Provider("a").Error, "")
		cause, _, _ := strings.Cut(failure, ": ")
		fixture.Contains(t, result.Provider("b").Error, cause)
		return requests.Load() > before
	}
	fixture.Equal(t, verbFor("a"), false)
	fixture.Equal(t, verbFor("b"), true)

	// While another run waits for the remote, it holds this lock.
	unlock, err := files.Lock(t.Context(), workdir.Dir(dir).LockFile("prepare"), "")
	fixture.Check(t, err)
	defer unlock()
	fixture.Equal(t, verbFor("a"), false)
}
