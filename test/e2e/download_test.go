//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const embeddedSettings = "-- tilt-settings.yaml --\nmanagement_cluster: embedded\nenable_core_provider: false"

// withEmptyCache returns a project on an embedded cluster that is not started, and the tools' folder of its own cache.
func withEmptyCache(t *testing.T, variables ...string) (p *harness.Project, tools string) {
	p, cache := harness.New(t, embeddedSettings), t.TempDir()
	p.Env = append(append(p.Env, "TILT_PREPARE_CACHE="+cache, "KUBEBUILDER_ASSETS="), variables...)
	t.Cleanup(func() { _, _ = p.Try("tilt-prepare", "cluster", "stop") })
	return p, filepath.Join(cache, "tools")
}

func TestTheControllersThatAMacBuildsDoTheirWork(t *testing.T) {
	p, tools := withEmptyCache(t, append(harness.Mirror(t), harness.BuildControllers)...)
	log := p.Run("tilt-prepare", "cluster", "up")
	fixture.Contains(t, log, "Downloading", fixture.MirrorArchive, "Building the controllers")
	fixture.Lacks(t, log, fixture.MirrorManager, "Building Kubernetes")
	p.Env = append(p.Env, "KUBECONFIG="+strings.TrimSpace(log[strings.LastIndex(log, "\n")+1:]))
	program, err := processesOf(p)["kube-controller-manager"].Exe()
	fixture.Check(t, err)
	fixture.Contains(t, program, filepath.Join(tools, "kube-controllers-"))

	t.Log("A namespace gets its service account, a token is issued, roles are aggregated, and a Deployment gets a pod")
	p.Run("kubectl", "create", "namespace", "work")
	p.Await("serviceaccount default -n work", "{.metadata.name}", "default")
	fixture.Check(t, p.Apply(fixture.CRD("Widget", "example.com", "v1")+`---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
 metadata: {name: token, namespace: work, annotations: {kubernetes.io/service-account.name: default}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: whole},
 aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: "yes"}}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: part, labels: {part: "yes"}},
 rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get]}]}
`))
	p.Run("kubectl", "create", "deployment", "web", "--image=example.com/web", "-n", "work")
	p.Await("clusterrole whole", "{.rules[0].resources[0]}", "widgets")
	p.Await("pods -n work", "{.items[0].metadata.labels.app}", "web")
	p.Await("replicasets -n work", "{.items[0].metadata.managedFields[0].manager}", "kube-controller-manager")
	fixture.Eventually(t, "there is a token", func() bool { return p.Get("secret token -n work", "{.data.token}") != "" })

	t.Log("What an object of a new kind owns goes with it")
	p.Run("kubectl", "wait", "--for=condition=established", "crd", "--all")
	fixture.Check(t, p.Apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: owner, namespace: work}}"))
	fixture.Check(t, p.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: work,
 ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: owner, uid: %s}]}}`, p.Get("widget owner -n work", "{.metadata.uid}"))))
	p.Run("kubectl", "delete", "widget", "owner", "-n", "work")
	fixture.Eventually(t, "the ConfigMap has gone", func() bool { return !p.Exists("configmap owned -n work") })

	p.Run("kubectl", "delete", "namespace", "work", "--wait=false")
	fixture.Eventually(t, "the namespace has gone", func() bool { return !p.Exists("namespace work") })
}

func TestADownloadGoesThroughAProxyAndCanBeInterrupted(t *testing.T) {
	const mirror = "mirror.invalid"
	arrived := make(chan struct{}, 2)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); r.URL.Host != mirror || password != "hunter2" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, strings.Repeat("x", 1<<20))
		arrived <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(proxy.Close)
	p, tools := withEmptyCache(t, "TILT_PREPARE_KUBERNETES_URL=http://me:hunter2@"+mirror, "HTTP_PROXY="+proxy.URL,
		"NO_PROXY=", "no_proxy=", "TILT_PREPARE_TEST_CONTROLLERS=", "TILT_PREPARE_CONTROLLER_MANAGER_SHA256="+strings.Repeat("0", 64))

	up := p.Start("tilt-prepare", "cluster", "up")
	fixture.Eventually(t, "both downloads have begun", func() bool { return len(arrived) == 2 })
	up.Stop()
	fixture.Lacks(t, up.String(), "hunter2", "Building")
	left, err := os.ReadDir(tools)
	fixture.Check(t, err)
	for _, each := range left {
		fixture.Equal(t, filepath.Ext(each.Name()), ".lock")
	}
}
