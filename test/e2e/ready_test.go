//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestStatusTellsOfWhatIsNoProvider(t *testing.T) {
	p := harness.New(t, tiny("other-a"), tiny("other-b"), fixture.Settings("management_cluster: embedded", "other-a")).WithOwnCluster()
	p.Replace("tilt-settings.yaml", "provider_repos: [other-a]", "provider_repos: [other-a, other-b]")
	p.Detach("--debug")
	settled := func() harness.Report { return p.Status("--wait", fmt.Sprint("--timeout=", fixture.Patience())) }

	t.Log("A resource of the user's counts, though not for a command that it runs")
	p.Write("tilt.d/own", `local_resource("seed", "exit 1")`)
	report := settled()
	fixture.Equal(t, report.State, "failed")
	fixture.Contains(t, report.Message, "seed: ")
	p.Write("tilt.d/own", `local_resource("seed", "tilt-prepare exec -- touch seeded", dir = "..")`)
	p.Settles("ready")
	p.Run("test", "-e", "seeded")

	t.Log("A provider that is enabled later gets a debug port")
	p.Replace("tilt-settings.yaml", "enable_providers: [other-a]", "enable_providers: [other-a, other-b]")
	providers := p.Settles("ready").Providers
	fixture.Equal(t, []int{providers[0].DebugPort, providers[1].DebugPort}, []int{30000, 30001})

	t.Log("A frozen API server is noticed at once")
	server := processesOf(p)["kube-apiserver"]
	fixture.Check(t, server.Suspend())
	report = p.Status()
	fixture.Check(t, server.Resume())
	fixture.Contains(t, report.Message, "does not answer")
	p.Settles("ready")

	t.Log("After Ctrl-Z, status says so and stop ends the loop, also from a subfolder")
	fixture.Check(t, syscall.Kill(-int(upProcess(p).Pid), syscall.SIGSTOP))
	below := p.For(t)
	below.Dir = p.Path("other-a/config")
	fixture.Contains(t, below.Status("--wait").Message, "suspended")
	below.Run("tilt-prepare", "stop")
	hasNoProcess(p)
}

func TestAPlainTiltIsFoundBehindAWrapper(t *testing.T) {
	p := harness.New(t, fixture.Settings(harness.AllowLoopback), "-- wrapper --\n#!/bin/sh\ntilt-prepare \"$@\"\nexit $?\n")
	fixture.Check(t, os.Chmod(p.Path("wrapper"), 0o755))
	p.Write("Tiltfile", tilt.Loader{Binary: p.Path("wrapper"), Dir: p.Dir}.Tiltfile())
	p.StartCluster()
	p.Up().AwaitGreen()
	fixture.Equal(t, p.Status("--wait").State, "ready")
}

// tinyWebhook registers a path of tiny's for Widgets, and ships one of those.
var tinyWebhook = fixture.CRD("Widget", "example.com", "v1") + `---
apiVersion: v1
kind: Service
metadata: {name: hook, namespace: other-a-system}
spec: {selector: {app: other-a}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: tiny}
webhooks:
- name: tiny.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: hook, namespace: other-a-system, path: /convert}}
  rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [gadgets]}]
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: shipped, namespace: default}}
`

func TestWhatIsDeletedComesBackAndNoWaitOutlastsItsCause(t *testing.T) {
	const more = "config/default/more.yaml"
	p := tinyClone(t, "repo")
	p.Write(more, tinyWebhook)
	tilt := p.Detach()

	t.Log("After `make undeploy`, the watcher applies all again by itself, and the controller gets a new token")
	before := processesOf(p)["manager"].Pid
	// The Widget is not named, since kubectl may look its kind up only after it has deleted the CRD.
	p.Run("kubectl", "delete", "--wait=false", "namespace/other-a-system", "crd/widgets.example.com", "validatingwebhookconfiguration/tiny")
	fixture.Equal(t, p.Status().State, "starting")
	p.AwaitState("ready", "")
	fixture.Equal(t, p.Exists("widget shipped"), true)
	fixture.Equal(t, processesOf(p)["manager"].Pid != before, true)

	t.Log("So it does with an object that only the controller's start applies, and with clusterctl's CRD")
	for _, what := range []string{"widget shipped", "crd providers.clusterctl.cluster.x-k8s.io"} {
		p.Run(append([]string{"kubectl", "delete"}, strings.Fields(what)...)...)
		p.Settles("ready")
		fixture.Equal(t, p.Exists(what), true)
	}

	t.Log("An object that the manifests drop restarts nothing")
	p.Write(more, tinyWebhook+"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: spare}}")
	saveWord(p, "second")
	p.Settles("ready")
	before = processesOf(p)["manager"].Pid
	p.Write(more, tinyWebhook)
	p.Settles("ready")
	fixture.Equal(t, processesOf(p)["manager"].Pid, before)

	t.Log("A mistyped path has failed, and a request that meets it is not retried for long")
	p.Replace(more, "path: /convert", "path: /mistyped")
	p.Settles("failed", "404 for /mistyped")
	fixture.Eventually(t, "Tilt is not green", func() bool { return !tilt.IsGreen() })
	p.Replace(more, "[UPDATE], resources: [gadgets]", "[CREATE], resources: [widgets]")
	p.Write("templates/cluster-template-small.yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: small}}")
	p.Settles("failed", "404 for /mistyped")
	fixture.Lacks(t, p.Fails("tilt-prepare template apply small", "does not serve that webhook's path"), "gave up after")

	t.Log("A save ends the wait for a kind that will never be served")
	p.Write(more, "{apiVersion: example.com/v1, kind: Misspelt, metadata: {name: a}}")
	p.AwaitState("starting", "does not serve Misspelt")
	p.Write(more, "")
	p.Settles("ready")
	fixture.Contains(t, tilt.Logs(tinyManifests), "a save has ended the wait")

	t.Log("A controller that hangs has failed, until it answers again")
	hung := processesOf(p)["manager"]
	fixture.Check(t, hung.Suspend())
	p.Settles("failed", "has not answered for 30s")
	fixture.Check(t, hung.Resume())
	p.AwaitState("ready", "")
}
