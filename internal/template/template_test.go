package template

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const small = `
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: "${CLUSTER_NAME}"}, spec: {zone: "${ZONE:=a}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: "${CLUSTER_NAME}-login"}, stringData: {login: "${LOGIN:=none}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: identity, namespace: common}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: common}}
`

// provider returns the archive of a provider with the template small and the ClusterClass quick.
func provider(name string) string {
	return fixture.Provider(name) + "-- " + name + "/templates/cluster-template-small.yaml --" + small +
		"-- " + name + "/templates/clusterclass-quick.yaml --\n" +
		"{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {name: quick}}\n"
}

// project is a working directory, and a fake cluster that serves Clusters and ClusterClasses.
type project struct {
	*fakeapi.Server
	t        *testing.T
	dir      string
	plan     *plan.Plan
	settings *settings.Settings
	secrets  redact.Secrets
}

func newProject(t *testing.T, settings string) *project {
	p := &project{Server: fakeapi.Start(t), t: t, dir: fixture.Dir(t, provider("a"), fixture.Settings(settings, "a"))}
	p.Create(fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2") + fixture.CRD("ClusterClass", manifest.ClusterGroup, "v1beta2"))
	p.write()
	return p
}

// write writes files, and prepares again.
func (p *project) write(archives ...string) {
	p.t.Helper()
	fixture.Extract(p.t, p.dir, strings.Join(archives, ""))
	opened, err := prepare.Open(prepare.Options{Dir: p.dir})
	fixture.Check(p.t, err)
	p.settings = opened.Settings
	p.plan, err = opened.Prepare(p.t.Context())
	fixture.Check(p.t, err)
}

func (p *project) template(name string) plan.Template {
	p.t.Helper()
	i := slices.IndexFunc(p.plan.Templates, func(t plan.Template) bool { return t.Name == name })
	if i < 0 {
		p.t.Fatalf("%s is not among %v", name, p.plan.Templates)
	}
	return p.plan.Templates[i]
}

// render takes the inputs as NAME=VALUE.
func (p *project) render(name string, inputs ...string) (*Rendered, error) {
	given := map[string]string{}
	for _, input := range inputs {
		variable, value, _ := strings.Cut(input, "=")
		given[variable] = value
	}
	found := p.template(name)
	return Render(found, templatevars.New(found, p.settings, given), &p.secrets)
}

func (p *project) try(ctx context.Context, name string, inputs ...string) error {
	p.t.Helper()
	rendered, err := p.render(name, inputs...)
	fixture.Check(p.t, err)
	return rendered.Run(ctx, p.Client(), p.plan)
}

func (p *project) apply(name string, inputs ...string) {
	p.t.Helper()
	fixture.Check(p.t, p.try(fakeapi.Patience(p.t), name, inputs...))
}

// delete returns what was deleted.
func (p *project) delete(selection Selection) []string {
	p.t.Helper()
	fixture.Check(p.t, Delete(fakeapi.Patience(p.t), p.Client(), p.plan, selection))
	return p.Writes("delete")
}

func TestRenderMasksSecretsAndKeepsThemOutOfErrors(t *testing.T) {
	p := newProject(t, "")
	rendered, err := p.render("small", "LOGIN=hunter2-hunter2", "CLUSTER_NAME=readable-name", "ZONE=readable-zone")
	fixture.Check(t, err)
	fixture.Equal(t, rendered.Objects[1].Text("stringData", "login"), "hunter2-hunter2")
	fixture.Equal(t, p.secrets.HideArgs([]string{"hunter2-hunter2", "readable-name", "readable-zone"}),
		[]string{redact.Mask, "readable-name", "readable-zone"})

	_, err = p.render("small", `LOGIN=", b: *hunter3, c: "`)
	fixture.Fails(t, err, "cluster-template-small.yaml")
	fixture.Lacks(t, err.Error(), "hunter3")
}

func TestTheClusterIsAppliedLast(t *testing.T) {
	p := newProject(t, "")
	p.apply("small", "CLUSTER_NAME=one", "NAMESPACE=team", "ZONE=north; $(x)")
	applied := p.Writes("apply")
	fixture.Equal(t, applied[2:], []string{"Secret team/one-login", "ConfigMap common/identity", "Cluster team/one"})
	fixture.Equal(t, p.Get("Cluster team/one").Text("spec", "zone"), "north; $(x)")
	fixture.Equal(t, p.Has("Secret team/one-login") && p.Has("ConfigMap common/identity"), true)
}

func TestNothingIsAppliedUntilEveryKindIsServed(t *testing.T) {
	p := newProject(t, "")
	p.Remove("CustomResourceDefinition clusters.cluster.x-k8s.io")
	fixture.Fails(t, p.try(p.GiveUpAt("cluster.x-k8s.io/v1beta2"), "small"), "does not serve Cluster")
	fixture.Equal(t, len(p.Names("Secret")), 0)
}

func TestDeleteSelects(t *testing.T) {
	for name, test := range map[string]struct {
		selection Selection
		want      []string
	}{
		"by name":      {Selection{Template: "small", ClusterName: "two"}, []string{"Cluster team/two", "Secret team/two-login"}},
		"by namespace": {Selection{Template: "small", Namespace: "default"}, []string{"Cluster default/one", "Secret default/one-login"}},
		"nothing":      {Selection{Template: "small", ClusterName: "three"}, nil},
		"a class":      {Selection{Template: "quick.clusterclass"}, []string{"ClusterClass default/quick"}},
		"all clusters": {Selection{}, []string{
			"Cluster default/one", "Cluster team/two", "ConfigMap common/identity", "Secret default/one-login", "Secret team/two-login",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "")
			p.apply("quick.clusterclass")
			p.apply("small", "CLUSTER_NAME=one")
			p.apply("small", "CLUSTER_NAME=two", "NAMESPACE=team")
			fixture.Equal(t, slices.Sorted(slices.Values(p.delete(test.selection))), test.want)
		})
	}
}

func TestCredentialsOutliveTheMachines(t *testing.T) {
	p := newProject(t, "")
	p.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: identity, namespace: common}}")
	p.apply("small", "CLUSTER_NAME=one")
	p.Edit("Cluster default/one", func(o *manifest.Object) { o.SetFinalizers([]string{"example.com/machines"}) })
	err := Delete(p.GiveUpAt("/clusters/one"), p.Client(), p.plan, Selection{})
	fixture.Fails(t, err, "Cluster default/one is still held by example.com/machines")
	fixture.Equal(t, p.Writes("delete"), []string{"Cluster default/one"})

	p.Remove("Cluster default/one")
	fixture.Equal(t, p.delete(Selection{}), []string{"Secret default/one-login"})
	fixture.Equal(t, p.delete(Selection{}), nil)
	fixture.Contains(t, p.Log.String(), "There is nothing to delete")
}

func kubeconfigSecret(cluster, value string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: " + cluster + "-kubeconfig}, data: {value: " +
		base64.StdEncoding.EncodeToString([]byte(value)) + "}}"
}

func TestHooksGetTheVariablesAndTheRightKubeconfig(t *testing.T) {
	p := newProject(t, `templates:
  small:
    variables: {OWN: own}
    before: echo "$OWN $ZONE $NAMESPACE/$CLUSTER_NAME $(grep current-context "$KUBECONFIG")" >before.txt
    after: grep -h current-context "$KUBECONFIG" "$MANAGEMENT_KUBECONFIG" >after.txt`)
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	p.Create(kubeconfigSecret("one", fixture.Kubeconfig("workload", server.URL)))
	p.apply("small", "CLUSTER_NAME=one", "ZONE=$(false); x")
	fixture.Equal(t, fixture.Read(t, filepath.Join(p.dir, "before.txt")), "own $(false); x default/one current-context: fake\n")
	fixture.Equal(t, fixture.Read(t, filepath.Join(p.dir, "after.txt")), "current-context: workload\ncurrent-context: fake\n")
	fixture.Equal(t, asked.Load(), 3)
}

func TestHooksForAllTemplatesSpareAClusterClass(t *testing.T) {
	p := newProject(t, `templates: {"*": {before: echo "$CLUSTER_NAME" >>ran.txt}}`)
	p.apply("small", "CLUSTER_NAME=one")
	p.apply("quick.clusterclass")
	fixture.Equal(t, fixture.Read(t, filepath.Join(p.dir, "ran.txt")), "one\n")

	p = newProject(t, `templates: {"*": {before: exit 1}, small: {before: []}}`)
	p.apply("small", "CLUSTER_NAME=one")
	fixture.Equal(t, p.Has("Cluster default/one"), true)
}

func TestAFailedHookSaysWhatWasApplied(t *testing.T) {
	for hook, want := range map[string]string{"before": "nothing was applied", "after": "the template stays applied"} {
		p := newProject(t, "templates: {quick.clusterclass: {"+hook+": exit 3}}")
		fixture.Fails(t, p.try(fakeapi.Patience(t), "quick.clusterclass"), "exit status 3", want)
		fixture.Equal(t, p.Has("ClusterClass default/quick"), hook == "after")
	}
}

func TestFindClusterTakesTheNewestOfASelection(t *testing.T) {
	p := newProject(t, "")
	p.apply("small", "CLUSTER_NAME=templated")
	p.Create(`
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: newest, namespace: team, creationTimestamp: "2100-01-01T00:00:00Z"}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: oldest, namespace: default, creationTimestamp: "2000-01-01T00:00:00Z"}}`)
	for selection, want := range map[Selection]string{
		{}: "newest", {Namespace: "default"}: "templated", {Template: "small"}: "templated", {ClusterName: "oldest"}: "oldest",
	} {
		found, err := FindCluster(fakeapi.Patience(t), p.Client(), p.plan, selection)
		fixture.Check(t, err)
		fixture.Equal(t, found.Name, want)
	}
	_, err := FindCluster(fakeapi.Patience(t), p.Client(), p.plan, Selection{ClusterName: "absent"})
	fixture.Fails(t, err, "no such Cluster")
}

func TestFetchKubeconfig(t *testing.T) {
	p, cluster := newProject(t, ""), manifest.Ref{Namespace: "default", Name: "one"}
	_, err := FetchKubeconfig(p.GiveUpAt("/one-kubeconfig"), p.Client(), p.plan, cluster)
	fixture.Fails(t, err, "has no kubeconfig yet (Secret default/one-kubeconfig)")

	p.Create(kubeconfigSecret("one", "hunter2"))
	_, err = FetchKubeconfig(fakeapi.Patience(t), p.Client(), p.plan, cluster)
	fixture.Fails(t, err, "does not hold a kubeconfig")
	fixture.Lacks(t, err.Error(), "hunter2")

	p.Create(kubeconfigSecret("one", "current-context: workload"))
	path, err := FetchKubeconfig(fakeapi.Patience(t), p.Client(), p.plan, cluster)
	fixture.Check(t, err)
	info, err := os.Stat(path)
	fixture.Check(t, err)
	fixture.Equal(t, info.Mode().Perm(), 0o600)
}
