//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestInitWithARelease(t *testing.T) {
	release := fixture.Dir(t, `-- v1.99.3/core-components.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: capi-system, labels: {cluster.x-k8s.io/provider: cluster-api}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: gates, namespace: capi-system}, data: {topology: "${CLUSTER_TOPOLOGY:=false}"}}
`+fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
	server := httptest.NewServer(http.FileServer(http.Dir(release)))
	defer server.Close()

	p := harness.New(t, tiny("infrastructure-acme"))
	p.Dir = p.Path("infrastructure-acme")
	fixture.Check(t, os.Remove(p.Path("tilt-provider.yaml")))
	// Only go.mod's text is read for the version, and nothing imports the module.
	p.Write("go.mod", "module tiny\n\ngo 1.22\n\nrequire sigs.k8s.io/cluster-api v1.99.3\n\nreplace sigs.k8s.io/cluster-api => ./stub\n")
	p.Write("stub/go.mod", "module sigs.k8s.io/cluster-api\n")
	p.Env = append(p.Env, "TILT_PREPARE_CAPI_URL="+server.URL)
	p.Run("tilt-prepare", "init", "--run=host", "--allow-context="+embedded.Context)
	fixture.Equal(t, strings.Count(fixture.Read(t, p.Path("Tiltfile")), "\n") <= 5, true)

	for _, when := range []string{"online", "offline, in a new cluster, with no .tiltbuild"} {
		t.Log(when)
		p.StartCluster()
		tilt := p.Up()
		tilt.Await("infrastructure-acme is ready")
		tilt.AwaitGreen()
		fixture.Equal(t, p.Get("providers --all-namespaces", "{range .items[*]}{.type} {.version} {end}"), "CoreProvider v1.99.3 InfrastructureProvider v0.0.99")
		fixture.Equal(t, p.Get("configmap gates --namespace=capi-system", "{.data.topology}"), "false")
		tilt.Stop()
		server.Close()
		fixture.Check(t, os.RemoveAll(p.Path(".tiltbuild")))
	}
}

func TestHelmProvider(t *testing.T) {
	harness.Need(t, "helm")
	p := harness.New(t, tiny("charted"), fixture.Provider("infrastructure-internal"), fixture.Settings(harness.AllowLoopback+"run: host", "charted", "infrastructure-internal"), `
-- infrastructure-internal/tilt-provider.yaml --
name: infrastructure-internal
-- infrastructure-internal/config/default/manager.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: internal}}
-- charted/tilt-provider.yaml --
name: charted
config:
  image: example.com/charted
  helm: {chart: chart, values: ["dev, values.yaml"], namespace: charts}
-- charted/dev, values.yaml --
word: from-values
-- charted/library/Chart.yaml --
{apiVersion: v2, name: library, version: 1.0.0}
-- charted/chart/Chart.yaml --
apiVersion: v2
name: chart
version: 1.0.0
dependencies: [{name: library, version: 1.0.0, repository: "file://../library"}]
-- charted/chart/crds/crd.yaml --
`+fixture.CRD("Pool", "ipam.cluster.x-k8s.io", "v1")+`
-- charted/chart/templates/all.yaml --
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {matchLabels: {app: charted}}
  template:
    metadata: {labels: {app: charted}}
    spec:
      containers:
      - {name: manager, image: "example.com/charted:v1", args: ["--", "{{ .Values.word }}", "${SHELL_TEXT}"]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: on-uninstall, annotations: {helm.sh/hook: pre-delete}}
`)
	p.Env = append(p.Env, "HELM_REPOSITORY_CONFIG="+filepath.Join(t.TempDir(), "none.yaml"))
	fix := "helm dependency update " + p.Path("charted/chart")
	p.Fails("tilt-prepare", "dependencies have not been fetched", fix)
	p.Run(strings.Fields(fix)...)

	p.StartCluster()
	tilt := p.Up()
	tilt.Await("with [from-values ${SHELL_TEXT}]")
	tilt.AwaitGreen()
	fixture.Equal(t, p.Get("providers --all-namespaces", "{.items[*].metadata.name}"), "ipam-charted infrastructure-internal")
	fixture.Equal(t, p.Get("deployment charted --namespace=charts", "{.spec.replicas}"), "0")
	fixture.Equal(t, p.Exists("configmap on-uninstall --namespace=charts"), false)
	tilt.Expect("with [edited ", func() { p.Write("charted/dev, values.yaml", "word: edited\n") })
}
