package session

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestApplyPrintsWorkloadsWithoutTheirArguments(t *testing.T) {
	p := newProject(t, fixture.Provider("a"), fixture.Settings(fakeapi.Allow+"extra_args: {a: --key=hunter2}", "a"))
	printed := p.apply("a")
	fixture.Contains(t, printed, "kind: Deployment", "uid: "+string(p.Get("Deployment a-system/a").GetUID()), "image: built:1", "app: a")
	fixture.Lacks(t, printed, "hunter2", "kind: Namespace")
	fixture.Contains(t, fmt.Sprint(p.Get("Deployment a-system/a").Object), "--key=hunter2")
}

func TestNoCommandWritesToAContextThatIsNotAllowed(t *testing.T) {
	p := newProject(t, unbuilt("a", "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: a}}"),
		fixture.Settings("additional_kustomizations: {extra: a/config/default}", "a"))
	p.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		t.Errorf("%s %s reached the cluster", r.Method, r.URL)
		return true
	})
	s, ctx := p.session(), fakeapi.Patience(t)
	for _, err := range []error{
		s.Apply(ctx, "a", ApplyOptions{}), s.ApplyAddon(ctx, "extra", ApplyOptions{}), s.ApplyInventoryCRD(ctx),
		s.ApplyCertManager(ctx, false), s.Delete(ctx, "a", false), s.BuildImage(ctx, "a", "image"),
	} {
		fixture.Fails(t, err, `"fake" is not a local cluster`)
	}
}

func TestACommandSaysWhyItCannotStart(t *testing.T) {
	p := newProject(t, unbuilt("plain", ""), unbuilt("broken", "{"), fixture.Provider("built"),
		fixture.Settings(fakeapi.Allow+"additional_kustomizations: {lost: nowhere}", "plain", "broken", "built"))
	s, ctx := p.session(), fakeapi.Patience(t)
	for want, err := range map[string]error{
		`no provider "plan" is enabled; did you mean`: s.Apply(ctx, "plan", ApplyOptions{}),
		"broken could not be prepared":                s.Apply(ctx, "broken", ApplyOptions{}),
		"needs the image with your build":             s.Apply(ctx, "built", ApplyOptions{}),
		"neither in additional_kustomizations":        s.ApplyAddon(ctx, "plain", ApplyOptions{}),
		"lost could not be prepared":                  s.ApplyAddon(ctx, "lost", ApplyOptions{}),
		"plain has nothing to build":                  s.Build(ctx, "plain"),
		"built has no controller on the host":         s.Run(ctx, "built"),
	} {
		fixture.Fails(t, err, want)
	}
	fixture.Equal(t, p.Writes("apply"), nil)
}

func TestDeleteKeepsCRDsAndWorksWhileTheManifestsAreBroken(t *testing.T) {
	p := newProject(t, unbuilt("a", fixture.CRD("Pool", "example.com", "v1")), fixture.Settings(fakeapi.Allow, "a"))
	p.apply("a")
	p.write(more("a", "{"))
	fixture.Check(t, p.session().Delete(fakeapi.Patience(t), "a", false))
	p.deleted("Deployment a-system/a")
}

func TestARenamedResourceDeletesNothing(t *testing.T) {
	p := newProject(t, unbuilt("a", ""), fixture.Settings(fakeapi.Allow, "a"))
	p.apply("a")
	s := p.session()
	s.Resource = "old-label_controller"
	fixture.Check(t, s.Delete(fakeapi.Patience(t), "a", false))
	p.deleted()
	s.Resource = "a_controller"
	fixture.Check(t, s.Delete(fakeapi.Patience(t), "a", false))
	p.deleted("Deployment a-system/a")
}

func TestAnAddonIsAppliedUnsubstitutedAndTakenDown(t *testing.T) {
	p := newProject(t, unbuilt("x", `{apiVersion: v1, kind: ConfigMap, metadata: {name: script}, data: {a: "${KEPT}"}}`),
		fixture.Settings(fakeapi.Allow+"additional_kustomizations: {extra: x/config/default}"))
	var printed strings.Builder
	fixture.Check(t, p.session().ApplyAddon(fakeapi.Patience(t), "extra", ApplyOptions{Workloads: &printed}))
	fixture.Contains(t, printed.String(), "kind: Deployment")
	fixture.Equal(t, p.Get("ConfigMap default/script").Text("data", "a"), "${KEPT}")
	fixture.Check(t, p.session().Delete(fakeapi.Patience(t), "extra", false))
	p.deleted()
	fixture.Check(t, p.session().Delete(fakeapi.Patience(t), "extra", true))
	p.deleted("Deployment x-system/x")
}

func TestTheInventoryCRDIsOnlyCreated(t *testing.T) {
	const crd = "CustomResourceDefinition providers.clusterctl.cluster.x-k8s.io"
	p := newProject(t, fixture.Settings(fakeapi.Allow))
	fixture.Check(t, p.session().ApplyInventoryCRD(fakeapi.Patience(t)))
	fixture.Equal(t, p.Writes("apply"), nil)
	p.Remove(crd)
	fixture.Check(t, p.session().ApplyInventoryCRD(fakeapi.Patience(t)))
	fixture.Equal(t, p.Writes("apply"), []string{crd})
}

// mirror serves one file of a release, and counts the requests.
func mirror(t *testing.T, path, content string) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == path {
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestCertManagerIsInstalledOnlyWhereItIsNeededAndMissing(t *testing.T) {
	const crd = "CustomResourceDefinition certificates.cert-manager.io"
	release := fixture.CRD("Certificate", "cert-manager.io", "v1")
	url, requests := mirror(t, "/v9.1.0/cert-manager.yaml", release)
	p := newProject(t, unbuilt("a", ""), fixture.Settings(fakeapi.Allow+"cert_manager_version: v9.1.0\ncert_manager_url: "+url, "a"))
	install := func() []string {
		fixture.Check(t, p.session().ApplyCertManager(fakeapi.Patience(t), true))
		return p.Writes("apply")
	}
	fixture.Equal(t, install(), nil)

	p.write(more("a", "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}}"))
	p.Create(release)
	fixture.Equal(t, install(), nil)
	fixture.Contains(t, p.Log.String(), "is not needed", "left alone")

	p.Remove(crd)
	fixture.Equal(t, install(), []string{crd})
	fixture.Equal(t, p.Get(crd).GetLabels()["clusterctl.cluster.x-k8s.io/core"], "cert-manager")
	fixture.Equal(t, p.Get(crd).GetAnnotations()[certManagerVersionAnnotation], "v9.1.0")
	fixture.Equal(t, install(), nil)
	fixture.Equal(t, requests.Load(), 1)
}

func TestAReleaseIsAppliedOnceItIsDownloaded(t *testing.T) {
	url, _ := mirror(t, "/v1.2.3/core-components.yaml",
		"{apiVersion: v1, kind: Namespace, metadata: {name: capi, labels: {cluster.x-k8s.io/provider: cluster-api}}}")
	p := newProject(t, "-- tilt-settings.yaml --\n"+fakeapi.Allow+"capi_version: v1.2.3\ncapi_url: "+url)
	ctx := fakeapi.Patience(t)
	fixture.Fails(t, p.session().Apply(ctx, "core", ApplyOptions{Workloads: io.Discard}), "run `tilt-prepare download`")
	fixture.Check(t, p.session().Download(ctx))
	p.apply("core")
	fixture.Equal(t, p.Get("Provider capi/cluster-api").Text("version"), "v1.2.3")

	lastGood := p.session()
	lastGood.Settings = nil
	fixture.Fails(t, lastGood.Download(ctx), "the settings have a mistake")
}

func TestAnApplyBringsTheMissingCRDsOfTheOtherProviders(t *testing.T) {
	p := newProject(t, unbuilt("a", ""), fixture.Settings(fakeapi.Allow, "a", "b"),
		unbuilt("b", fixture.CRD("Rack", "example.com", "v1")+fixture.CRD("Door", "example.com", "v1")))
	p.Create(fixture.CRD("Door", "example.com", "v0"))

	p.apply("a")
	fixture.Equal(t, p.Has("CustomResourceDefinition racks.example.com"), true)
	fixture.Equal(t, p.Has("Namespace b-system"), false)
	var versions []struct{ Name string }
	fixture.Check(t, p.Get("CustomResourceDefinition doors.example.com").Get(&versions, "spec", "versions"))
	fixture.Equal(t, versions[0].Name, "v0")
}

func TestASlowPreloadLeavesTheApplyItsTime(t *testing.T) {
	url, _ := mirror(t, "/v9.1.0/cert-manager.yaml", fixture.CRD("Certificate", "cert-manager.io", "v1")+`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow, namespace: default}
spec: {template: {spec: {containers: [{name: a, image: slow}]}}}`)
	fixture.Engine(t, "docker", "ps*) echo node;;\n*io.x-k8s.kind.role*) echo control-plane;;\npull*) exec sleep 600;;")
	p := newProject(t, unbuilt("a", "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}}"),
		fixture.Settings(fakeapi.Allow+"build_engine: docker\napply_timeout: 3s\ncert_manager_version: v9.1.0\ncert_manager_url: "+url, "a"))

	s, client := p.session(), p.Client()
	client.Product = clusterid.ProductKIND
	s.Connect = func() (*kube.Client, error) { return client, nil }
	fixture.Check(t, s.ApplyCertManager(fakeapi.Patience(t), true))
	fixture.Contains(t, p.Log.String(), "slow was not preloaded")
	fixture.Equal(t, p.Has("Deployment default/slow"), true)
}

func TestTheReleasedDockerProviderComesWithItsTemplatesAndTheirGate(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {gate: 'is ${CLUSTER_TOPOLOGY:=false}'}}}\n"
	release := fixture.Dir(t, "-- v1.2.3/infrastructure-components-development.yaml --\n"+namespace+
		"-- v1.2.3/cluster-template-in-memory.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: '${CLUSTER_NAME}'}}\n")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.ServeFile(w, r, release+r.URL.Path)
	}))
	defer server.Close()
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	p := newProject(t, "-- tilt-settings.yaml --\n"+fakeapi.Allow+
		"enable_core_provider: false\nenable_providers: [docker]\ncapi_version: v1.2.3\ncapi_url: "+server.URL)

	fixture.Check(t, p.session().Download(t.Context()))
	asked := requests.Load()
	s := p.session()
	fixture.Equal(t, len(s.Plan.Templates), 1)
	fixture.Equal(t, s.Plan.Templates[0].Name, "in-memory")
	fixture.Contains(t, fixture.Read(t, s.Plan.Providers[0].Files[0]), "is true")

	// The templates that this release lacks are not asked for again.
	fixture.Check(t, s.Download(t.Context()))
	fixture.Equal(t, requests.Load(), asked)
}
