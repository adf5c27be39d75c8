//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func listen(t *testing.T, port int) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	fixture.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
}

// test/pod has no cert-manager to wait for. Here the test plays its part and the kubelet's, and a proxy the webhook's.
func TestApplyWaitsForCertManagerAndTheWebhook(t *testing.T) {
	p := harness.New(t, harness.ExampleSettings(0, harness.AllowLoopback+"deploy_cert_manager: false")).WithExamples()
	cluster := p.StartCluster()
	var answering atomic.Bool
	p.Proxy(cluster, func(_ http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/proxy") && answering.Load()
	})
	fixture.Check(t, p.Apply(fixture.CRD("Certificate", "cert-manager.io", "v1")+fixture.CRD("Issuer", "cert-manager.io", "v1")))
	p.Run("tilt-prepare", "apply", "--inventory-crd")
	p.Fails("tilt-prepare apply ipam-example", "needs the image with your build")

	const namespace = "--namespace=ipam-example-system"
	applying := p.Start("tilt-prepare", "apply", "ipam-example", "--image=localhost/plain:1")
	applying.Await("is not ready")
	applying.Expect("has not put a CA", func() {
		p.Run("kubectl", "patch", "pod", p.Get("pods "+namespace, "{.items[0].metadata.name}"), namespace,
			"--subresource=status", "--type=merge",
			`--patch={"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	})
	applying.Expect("does not answer", func() {
		p.Run("kubectl", "patch", "validatingwebhookconfiguration", "ipam-example",
			`--patch={"webhooks": [{"name": "addresspools.ipam.example.com", "clientConfig": {"caBundle": "Y2E="}}]}`)
	})
	applying.Expect("ended: <nil>", func() { answering.Store(true) })
	fixture.Contains(t, applying.String(), "uid: "+p.Get("deployment ipam-example "+namespace, "{.metadata.uid}"))
	fixture.Equal(t, p.Exists("secret ipam-example-cert "+namespace), false)
}

func TestBuildForTheNodeAppliesCRDsFirst(t *testing.T) {
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+`providers:
  other-a:
    build_tags: loud
    ldflags: -X 'main.word=linked in'
    generate: {command: cp api/crd.yaml config/default/more.yaml, paths: api}`, "other-a"),
		"-- other-a/api/crd.yaml --\n"+fixture.CRD("Gadget", "example.com", "v1"))
	p.StartCluster()
	foreign := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	fixture.Check(t, p.Apply("{apiVersion: v1, kind: Node, metadata: {name: a}, status: {nodeInfo: {architecture: "+foreign+"}}}"))
	p.Run("tilt-prepare", "build", "other-a")
	fixture.Contains(t, p.Run("go", "version", "-m", ".tiltbuild/bin/other-a/manager"), "GOARCH="+foreign, "GOOS=linux", "CGO_ENABLED=0", "loud", "main.word=linked in")
	fixture.Contains(t, p.Run("go", "version", "-m", ".tiltbuild/bin/other-a/tilt-supervisor"), "GOARCH="+foreign, "CGO_ENABLED=0")

	p.Run("tilt-prepare", "apply", "other-a", "--image=x", "--wait=false")
	p.Replace("other-a/api/crd.yaml", "type: object", "type: object\n        description: regenerated")
	fixture.Contains(t, p.Run("tilt-prepare", "build", "other-a"), "Applied CustomResourceDefinition gadgets.example.com")
	fixture.Contains(t, p.Get("crd gadgets.example.com", "{.spec}"), "regenerated")

	p.Replace("tilt-settings.yaml", "providers:\n", "debug: {other-a: {race_detector: true}}\nproviders:\n")
	p.Fails("tilt-prepare build other-a", "race detector", "run: host")
	p.Run("kubectl", "delete", "node", "a")
	fixture.Check(t, p.Apply("{apiVersion: v1, kind: Node, metadata: {name: b}, status: {nodeInfo: {architecture: "+runtime.GOARCH+"}}}"))
	if runtime.GOOS == "linux" {
		p.Run("tilt-prepare", "build", "other-a")
		fixture.Contains(t, p.Run("go", "version", "-m", ".tiltbuild/bin/other-a/manager"), "-race=true", "-extldflags=-static")
	}
}

func TestOnKindDockersImageIsNotLeftToTilt(t *testing.T) {
	p := harness.New(t, fixture.Provider("other-a"), fixture.Settings("build_engine: docker", "other-a"), `
-- kubeconfig --
current-context: kind-mine
contexts: [{name: kind-mine, context: {cluster: kind-mine}}]
clusters: [{name: kind-mine, cluster: {server: "https://127.0.0.1:1"}}]
`)
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("kubeconfig"))
	resources, _ := evaluate(p)
	build := resources["other-a_controller"].ImageTargets[0].BuildDetails
	fixture.Contains(t, strings.Join(build.Args, " "), "image other-a")
}
