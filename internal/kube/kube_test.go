package kube_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func useKubeconfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	fixture.Write(t, path, text)
	t.Setenv("KUBECONFIG", path)
	return path
}

func TestGuard(t *testing.T) {
	const server = "https://cluster.invalid"
	for name, test := range map[string]struct {
		current, asked string
		allowed        []string
		refusal        string
	}{
		"kind":                      {current: "kind-capi-test"},
		"Docker Desktop":            {current: "docker-desktop"},
		"an allowed one":            {current: "staging", allowed: []string{"other", "staging"}},
		"any other":                 {current: "production", refusal: `"production" is not a local cluster`},
		"a cloud's":                 {current: "gke_a_b_c", refusal: "allowed_contexts"},
		"one like an allowed one":   {current: "staging-2", allowed: []string{"staging"}, refusal: "not a local cluster"},
		"one that has gone":         {current: "kind-new", asked: "kind-old", refusal: `"kind-old" or its cluster is not in`},
		"an allowed one that's not": {current: "kind-a", asked: "b", allowed: []string{"b"}, refusal: "is not in"},
	} {
		t.Run(name, func(t *testing.T) {
			useKubeconfig(t, fakeapi.Kubeconfig(test.current, server))
			client, err := kube.Connect(test.asked, test.allowed, io.Discard)
			if test.refusal != "" {
				fixture.Fails(t, err, test.refusal)
				return
			}
			fixture.Check(t, err)
			fixture.Equal(t, client.Name, test.current)
		})
	}
	useKubeconfig(t, "")
	_, err := kube.Guard("", "", nil)
	fixture.Fails(t, err, "there is no kube context", "cluster up")
}

func TestTheNamedContextWinsOverTheCurrentOne(t *testing.T) {
	useKubeconfig(t, `current-context: production
contexts: [{name: production, context: {cluster: far}}, {name: mine, context: {cluster: kind-near}}]
clusters: [{name: far, cluster: {server: "https://far.invalid"}}, {name: kind-near, cluster: {server: "https://near.invalid"}}]`)
	guarded, err := kube.Guard("", "mine", nil)
	fixture.Check(t, err)
	fixture.Equal(t, guarded.KindName(), "near")
	alone, err := guarded.Kubeconfig()
	fixture.Check(t, err)
	fixture.Contains(t, string(alone), "current-context: mine", "near.invalid")
	fixture.Lacks(t, string(alone), "far.invalid")
}

func TestAClientStaysWithTheServerThatTheGuardSaw(t *testing.T) {
	first, second := fakeapi.Start(t), fakeapi.Start(t)
	path := useKubeconfig(t, fakeapi.Kubeconfig("kind-a", first.URL))
	client, err := kube.Connect("", nil, io.Discard)
	fixture.Check(t, err)
	fixture.Write(t, path, fakeapi.Kubeconfig("kind-a", second.URL))
	_, err = client.Apply(fakeapi.Patience(t), manifest.CoreRef("Secret", "default", "a").Empty())
	fixture.Check(t, err)
	fixture.Equal(t, []bool{first.Has("Secret default/a"), second.Has("Secret default/a")}, []bool{true, false})
}

func TestWhatIsRetried(t *testing.T) {
	for _, test := range []struct {
		code    int
		message string
		retried bool
	}{
		{0, "a dropped connection", true},
		{http.StatusTooManyRequests, "slow down", true},
		{http.StatusServiceUnavailable, "starting", true},
		{http.StatusInternalServerError, "failed calling webhook", true},
		{http.StatusNotFound, "no such namespace yet", true},
		{http.StatusForbidden, "denied", false},
		{http.StatusUnprocessableEntity, "invalid", false},
	} {
		t.Run(test.message, func(t *testing.T) {
			api := fakeapi.Start(t)
			var tries atomic.Int64
			api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodPatch || tries.Add(1) > 1 {
					return false
				}
				if test.code == 0 {
					panic(http.ErrAbortHandler)
				}
				fakeapi.Refuse(w, test.code, "", test.message)
				return true
			})
			_, err := api.Client().Apply(fakeapi.Patience(t), manifest.CoreRef("Secret", "default", "a").Empty())
			fixture.Equal(t, api.Has("Secret default/a"), test.retried)
			if test.retried {
				fixture.Check(t, err)
			} else {
				fixture.Fails(t, err, "applying Secret default/a", test.message)
			}
		})
	}
}

func TestAnUntrustedCertificateFailsAtOnce(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	useKubeconfig(t, fakeapi.Kubeconfig("kind-a", server.URL))
	client, err := kube.Connect("", nil, io.Discard)
	fixture.Check(t, err)
	ctx := fakeapi.Patience(t)
	_, err = client.Metadata(ctx, manifest.CoreRef("Namespace", "", "a"))
	fixture.Fails(t, err, "certificate", "restart Tilt")
	fixture.Check(t, ctx.Err())
}

func TestGivingUpNamesTheSettingAndTheLastCause(t *testing.T) {
	ctx, cancel := kube.WithApplyTimeout(t.Context(), time.Millisecond)
	defer cancel()
	err := fakeapi.Start(t).Client().Retry(ctx, func() error { return kube.Waiting("the %s is late", "pod") })
	fixture.Fails(t, err, "gave up after 1ms (apply_timeout): the pod is late")
}

func TestPlace(t *testing.T) {
	api := fakeapi.Start(t)
	for _, test := range []struct{ kind, own, fallback, want string }{
		{"Secret", "own", "main", "own"}, {"Secret", "", "main", "main"}, {"Secret", "", "", "default"},
		{"Namespace", "own", "main", ""},
	} {
		o := manifest.CoreRef(test.kind, test.own, "a").Empty()
		fixture.Check(t, api.Client().Place(fakeapi.Patience(t), o, test.fallback))
		fixture.Equal(t, o.GetNamespace(), test.want)
	}
	issuer := manifest.Ref{APIVersion: "cert-manager.io/v1", Kind: "Issuer", Name: "a"}.Empty()
	client := api.Client()
	err := client.Place(api.GiveUpAt("cert-manager.io/v1"), issuer, "main")
	fixture.Fails(t, err, "does not serve Issuer", "install cert-manager")
	api.Create(fixture.CRD("Issuer", "cert-manager.io", "v1"))
	fixture.Check(t, client.Place(fakeapi.Patience(t), issuer, "main"))
}

func TestANameCannotReachAnotherObject(t *testing.T) {
	client := fakeapi.Start(t).Client()
	for _, name := range []string{"..", "../../kube-system"} {
		_, err := client.Metadata(fakeapi.Patience(t), manifest.CoreRef("Secret", "default", name))
		fixture.Fails(t, err, "a name that Kubernetes does not allow")
	}
}

func TestADeleteNeedsANameAndAUID(t *testing.T) {
	api := fakeapi.Start(t)
	api.Create("{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default, uid: second}}")
	ctx, client, ref := fakeapi.Patience(t), api.Client(), manifest.CoreRef("Secret", "default", "a")
	_, err := client.Delete(ctx, ref, "")
	fixture.Fails(t, err, "refusing to delete")
	_, err = client.Delete(ctx, manifest.CoreRef("Secret", "default", ""), "second")
	fixture.Fails(t, err, "refusing to delete")
	for _, uid := range []types.UID{"first", "second"} {
		existed, err := client.Delete(ctx, ref, uid)
		fixture.Check(t, err)
		fixture.Equal(t, []bool{existed, api.Has("Secret default/a")}, []bool{uid == "second", uid == "first"})
	}
}

func TestWaitEstablishedSaysWhyNot(t *testing.T) {
	api := fakeapi.Start(t)
	api.Create(fixture.CRD("Pool", "example.com", "v1") +
		"status: {conditions: [{type: NamesAccepted, status: 'False', message: the name is in use}]}")
	err := api.Client().WaitEstablished(api.GiveUpAt("pools.example.com"), "pools.example.com")
	fixture.Fails(t, err, "the CRD pools.example.com is not established; the name is in use")
}

func TestClusters(t *testing.T) {
	api := fakeapi.Start(t)
	names := func(namespace, selector string) (names []string) {
		clusters, err := api.Client().Clusters(context.Background(), namespace, selector)
		fixture.Check(t, err)
		for _, cluster := range clusters {
			names = append(names, cluster.Name)
		}
		return names
	}
	fixture.Equal(t, names(metav1.NamespaceAll, ""), nil)
	api.Create(fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2") + `---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a, namespace: one, labels: {a: b}}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: b, namespace: two}}`)
	fixture.Equal(t, names(metav1.NamespaceAll, ""), []string{"a", "b"})
	fixture.Equal(t, names("two", ""), []string{"b"})
	fixture.Equal(t, names(metav1.NamespaceAll, "a=b"), []string{"a"})
}
