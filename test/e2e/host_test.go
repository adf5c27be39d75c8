//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// timeToLoseGreen is more than Tilt takes to show a controller that no longer answers: five seconds until its next health
// check, one for that to time out, and five for Tilt's probes.
const timeToLoseGreen = 15 * time.Second

func TestHostLoop(t *testing.T) {
	port := harness.FreePort()
	p := harness.New(t, harness.ExampleSettings(port, harness.AllowLoopback+"run: host")).WithExamples()
	p.StartCluster()
	tilt := p.Up()
	p.DevLoop(tilt, port)

	t.Log("A controller that is paused stays green")
	paused := p.BreakInReconcile(port, "paused", "10.5.0.0/24")
	p.AwaitState("paused", "reconciler.go")
	for began := time.Now(); time.Since(began) < timeToLoseGreen; time.Sleep(100 * time.Millisecond) {
		fixture.Equal(t, tilt.Resources()["ipam-example_controller"].Green(), true)
	}
	fixture.Equal(t, p.Status().State, "paused")
	fixture.Equal(t, paused.Read("gateway"), "10.5.0.4")
	paused.Leave()

	t.Log("A field added to an API type can be set, and the controller sees it, after one save")
	const types = "examples/ipam-example/api/v1alpha1/addresspool.go"
	p.Replace(harness.ReconcilerFile, "\tif pool.Status.Gateway == gateway {", "\tgateway = pool.Spec.Pick(gateway)\n\tif pool.Status.Gateway == gateway {")
	tilt.AwaitRed("ipam-example_binary")
	from := len(tilt.String())
	tilt.Expect("ipam-example is ready", func() {
		p.Replace(types, "`json:\"cidr\"`\n}", "`json:\"cidr\"`\nRouters []string `json:\"routers,omitempty\"`\n}\n"+
			"func (s AddressPoolSpec) Pick(usual string) string { return append(s.Routers, usual)[0] }")
	})
	fixture.Check(t, p.Apply(harness.Pool("routed", "cidr: 10.7.0.0/24, routers: [10.7.0.254]")))
	p.Await("addresspool routed", "{.status.gateway}", "10.7.0.254")
	tilt.AwaitGreen()
	fixture.Equal(t, strings.Count(tilt.String()[from:], "Generating:"), 1)
	fixture.Equal(t, strings.Count(tilt.String()[from:], "ipam-example is ready"), 1)

	t.Log("A manual trigger and disabling delete no CRD")
	tilt.Expect("Applied Deployment ipam-example-system", func() { tilt.Run("trigger", "ipam-example_manifests") })
	tilt.AwaitGreen()
	tilt.Expect("Deleted Deployment ipam-example-system", func() { tilt.Run("disable", "ipam-example_manifests") })
	fixture.Equal(t, p.Exists("addresspool first"), true)
	tilt.Expect("Applied Deployment ipam-example-system", func() { tilt.Run("enable", "ipam-example_manifests") })
	tilt.AwaitGreen()

	p.DownKeepsObjects(tilt)
	fixture.Eventually(t, "Delve has ended", func() bool { return !loop.IsPortTaken("tcp", "127.0.0.1", port) })
}

func TestWatchesAndFailures(t *testing.T) {
	p := harness.New(t, tiny("other-a"), tiny("other-b"), fixture.Settings(harness.AllowLoopback+"run: host", "other-a", "other-b"), `
-- other-a/unrelated/unrelated.go --
package unrelated
const Word = "unrelated-one"
`)
	cluster := p.StartCluster()
	tilt := p.Up()
	tilt.AwaitGreen()
	fixture.Contains(t, tilt.String(), "tiny says first")

	t.Log("A test file, a doc and an unrelated package build nothing")
	built := tilt.LastUpdate("other-a_binary")
	p.Write("other-a/main_test.go", "package main\n")
	p.Write("other-a/README.md", "Words.\n")
	p.Replace("other-a/unrelated/unrelated.go", "-one", "-two")
	tilt.AwaitGreen()
	fixture.Equal(t, tilt.LastUpdate("other-a_binary"), built)

	t.Log("An unchanged binary restarts nothing")
	from := len(tilt.String())
	tilt.Expect("The binary is unchanged", func() { p.Replace("other-a/main.go", "package main", "package main") })
	tilt.AwaitGreen()
	fixture.Lacks(t, tilt.String()[from:], "tiny says")

	t.Log("A newly imported package and an embedded file are watched")
	tilt.Expect("tiny says unrelated-two", func() {
		p.Write("other-a/more.go", "package main\nimport \"tiny/unrelated\"\nfunc init() { word = unrelated.Word }\n")
	})
	tilt.Expect("tiny says unrelated-three", func() { p.Replace("other-a/unrelated/unrelated.go", "-two", "-three") })
	tilt.Expect("tiny says embedded-one", func() {
		p.Write("other-a/word.md", "embedded-one")
		p.Write("other-a/more.go", "package main\nimport _ \"embed\"\n//go:embed word.md\nvar text string\nfunc init() { word = text }\n")
	})
	tilt.Expect("tiny says embedded-two", func() { p.Write("other-a/word.md", "embedded-two") })

	t.Log("A package that is imported before it exists is noticed when it appears")
	p.Write("other-a/more.go", "package main\nimport \"tiny/later/on\"\nfunc init() { word = on.Word }\n")
	tilt.AwaitRed("other-a_binary")
	tilt.Expect("tiny says later", func() { p.Write("other-a/later/on/on.go", "package on\nconst Word = \"later\"\n") })

	t.Log("A crash at the start is red with its log, and the next save recovers")
	p.Write("other-a/more.go", "package main\nfunc init() { word = \"crash\" }\n")
	tilt.AwaitRed("other-a_controller")
	fixture.Contains(t, tilt.String(), "panic: tiny was told to crash")
	tilt.Expect("tiny says first", func() { p.Write("other-a/more.go", "package main\n") })
	tilt.AwaitGreen()

	t.Log("An edit to a manifest applies that object of that provider alone")
	other, from := tilt.LastUpdate("other-b_manifests"), len(tilt.String())
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: extra, namespace: other-a-system}}\n"
	tilt.Expect("Applied ServiceAccount other-a-system/extra", func() { p.Write("other-a/config/default/more.yaml", account) })
	tilt.AwaitGreen()
	fixture.Equal(t, strings.Count(tilt.String()[from:], "Applied "), 1)
	fixture.Lacks(t, tilt.String()[from:], "tiny says")
	fixture.Equal(t, tilt.LastUpdate("other-b_manifests"), other)

	t.Log("A broken provider is red while the other runs, and its fix is noticed")
	p.Replace("other-a/config/default/kustomization.yaml", "- more.yaml", "- more.yaml\n- generated.yaml")
	tilt.AwaitRed("other-a_manifests")
	fixture.Equal(t, tilt.Resources()["other-b_controller"].Green(), true)
	fixture.Equal(t, p.Exists("deployment other-a --namespace=other-a-system"), true)
	p.Write("other-a/config/default/generated.yaml", "")
	tilt.AwaitGreen()

	t.Log("With broken settings saves still reload, and their fix is noticed")
	p.Replace("tilt-settings.yaml", "run: host", "run: hots")
	tilt.AwaitRed("(Tiltfile)")
	tilt.Expect("tiny says despite", func() { p.Write("other-b/more.go", "package main\nfunc init() { word = \"despite\" }\n") })
	tilt.Expect("with [--tag=a b;$(c) $$]", func() {
		p.Replace("tilt-settings.yaml", "run: hots", "run: host\nextra_args: {other-b: ['--', '--tag=a b;$(c) $$']}")
	})
	tilt.AwaitGreen()

	t.Log("After a switch of context, writes still go to the cluster that Tilt started with")
	elsewhere := p.For(t)
	second := elsewhere.StartCluster()
	p.Run("kubectl", "config", "set-cluster", "elsewhere", "--server="+second.Server, "--insecure-skip-tls-verify")
	p.Run("kubectl", "config", "set-credentials", "elsewhere", "--token="+second.Token)
	p.Run("kubectl", "config", "set-context", "elsewhere", "--cluster=elsewhere", "--user=elsewhere")
	p.Run("kubectl", "config", "use-context", "elsewhere")
	tilt.Expect("Deleted ServiceAccount", func() { p.Write("other-a/config/default/more.yaml", "") })
	tilt.Expect("tiny says switched", func() { p.Replace("other-b/more.go", "despite", "switched") })
	fixture.Contains(t, fixture.Read(t, p.Path(".tiltbuild/state/other-b/kubeconfig")), cluster.Server)
	fixture.Lacks(t, elsewhere.Get("namespaces", "{.items[*].metadata.name}"), "other-", "tilt-prepare")
}

func TestSettingsChangeWhileTiltRuns(t *testing.T) {
	port := harness.FreePort()
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+"providers: {other-a: {apply_provider_yaml: false}}", "other-a"))
	p.StartCluster()
	tilt := p.Up()
	tilt.AwaitGreen()

	t.Log("A provider that was built for a pod moves to the host")
	tilt.Expect("other-a is ready", func() { p.Replace("tilt-settings.yaml", "apply_provider_yaml: false", "run: host") })
	tilt.AwaitGreen()

	t.Log("A comment at the end of a file restarts nothing")
	tilt.Expect("The binary is unchanged", func() { p.Write("other-a/main.go", tinyMain+"// A comment.\n") })

	t.Log("Each save restarts the controller once")
	for _, word := range []string{"second", "third"} {
		tilt.Expect("other-a is ready", func() { p.Write("other-a/main.go", strings.Replace(tinyMain, "first", word, 1)) })
		tilt.AwaitGreen()
		fixture.Equal(t, strings.Count(tilt.String(), "tiny says "+word), 1)
	}

	t.Log("A new label renames the resources, and deletes nothing")
	const deployment = "deployment other-a --namespace=other-a-system"
	uid := p.Get(deployment, "{.metadata.uid}")
	tilt.Expect("other-a is ready", func() { p.Replace("tilt-settings.yaml", "run: host", "run: host, label: renamed") })
	tilt.AwaitGreen()
	fixture.Equal(t, p.Get(deployment, "{.metadata.uid}"), uid)

	t.Log("A debug port is added")
	tilt.Expect("API server listening", func() {
		p.Replace("tilt-settings.yaml", "providers: {", fmt.Sprintf("debug: {other-a: {port: %d}}\nproviders: {", port))
	})
	tilt.AwaitGreen()

	t.Log("A provider that is no longer enabled is taken down")
	p.Replace("tilt-settings.yaml", "enable_providers: [other-a]", "enable_providers: []")
	fixture.Eventually(t, "its Deployment has gone", func() bool { return !p.Exists(deployment) })
}

// convertedWidgets is a CRD with two versions, whose conversion webhook is behind the Service of other-a.
var convertedWidgets = fixture.CRD("Widget", "example.com", "v1") + `  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {caBundle: Cg==, service: {name: hooks, namespace: other-a-system, path: /convert}}
`

func TestConversionWebhookAndVolumesOnHost(t *testing.T) {
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+"run: host\nkustomize_substitutions: {CLOUD_KEY: hunter2-cloud}", "other-a"), `
-- other-a/config/default/more.yaml --
`+convertedWidgets+fixture.CRD("ExtensionConfig", "runtime.cluster.x-k8s.io", "v1beta2")+`---
apiVersion: runtime.cluster.x-k8s.io/v1beta2
kind: ExtensionConfig
metadata: {name: a, annotations: {runtime.cluster.x-k8s.io/inject-ca-from-secret: a/b}}
spec: {clientConfig: {service: {name: hooks, namespace: other-a-system, port: 443}}}
---
{apiVersion: v1, kind: Service, metadata: {name: hooks, namespace: other-a-system}, spec: {selector: {app: other-a}, ports: [{port: 443, targetPort: 9443}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: cloud, namespace: other-a-system}, stringData: {key: "${CLOUD_KEY}"}}
`)
	p.Replace("other-a/config/default/manager.yaml", "        args: [--leader-elect]\n", `        args: [--leader-elect, --, "$(WHERE)"]
        env:
        - {name: KEY_FILE, value: /home/.cloud/key}
        - {name: WHERE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        volumeMounts: [{name: cloud, mountPath: /home/.cloud}]
`)
	p.Replace("other-a/config/default/manager.yaml", "      containers:", "      volumes: [{name: cloud, secret: {secretName: cloud}}]\n      containers:")
	p.StartCluster()
	p.Run("tilt-prepare", "apply", "--inventory-crd")
	p.Run("tilt-prepare", "build", "other-a")
	run := p.Start("tilt-prepare", "run", "other-a")
	run.Await("other-a is ready")
	fixture.Contains(t, run.String(), "with [other-a-system]", "key of 13 bytes: [hidden]")

	extension := p.Get("extensionconfig a --namespace=other-a-system", `{.metadata.annotations.runtime\.cluster\.x-k8s\.io/inject-ca-from-secret}{.spec}`)
	fixture.Contains(t, extension, `"url":"https://127.0.0.1:2`, "caBundle")
	fixture.Lacks(t, extension, "service")
	fixture.Equal(t, strings.HasPrefix(extension, "a/b"), false)

	fixture.Check(t, p.Apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}"))
	fixture.Equal(t, p.Get("widgets.v2.example.com one", "{.convertedTo}"), "example.com/v2")
	fixture.Contains(t, p.Run("tilt-prepare", "explain", "other-a"), "--webhook-port=2", "--leader-elect=false")
}

func TestWaitingForADebuggerOnHost(t *testing.T) {
	port := harness.FreePort()
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+fmt.Sprintf("run: host\ndebug: {other-a: {port: %d, continue: false}}\n", port)+
		"providers: {other-a: {ldflags: -s -w}}", "other-a"))
	p.Env = append(p.Env, "GOFLAGS=-trimpath")
	p.StartCluster()
	p.Run("tilt-prepare", "build", "other-a")
	run := p.Start("tilt-prepare", "run", "other-a")
	run.Await("waits for a debugger")
	debugger := harness.BreakAt(t, port, p.Path("other-a/main.go"), "flag.Parse()", func() {})
	fixture.Equal(t, debugger.Read("word"), "first")
	fixture.Lacks(t, run.String(), "tiny says")
	run.Expect("tiny says first", debugger.Leave)

	// The port answers on 127.0.0.1, and on no other address.
	fixture.Equal(t, loop.IsPortTaken("tcp", "127.0.0.2", port), false)
	run.Stop()
	fixture.Equal(t, loop.IsPortTaken("tcp", "127.0.0.1", port), false)
}

func TestFixedPortsAreNamed(t *testing.T) {
	p := harness.New(t, tiny("other-a"), tiny("other-b"), fixture.Settings(harness.AllowLoopback+"run: host", "other-a", "other-b"))
	p.StartCluster()

	t.Log("A port that is computed, and has no known flag, cannot be moved")
	const computed = `fmt.Sprint(":", 9000+440)`
	for _, name := range []string{"other-a", "other-b"} {
		p.Replace(name+"/main.go", `"health-addr", ":9440"`, `"unusual-name", `+computed)
	}
	p.Fails("tilt-prepare doctor", "other-a and other-b both need port 9440")
	for _, name := range []string{"other-a", "other-b"} {
		fixture.Contains(t, p.Run("tilt-prepare", "build", name), "both need port 9440")
	}
	p.Run("tilt-prepare", "apply", "other-a")
	p.Fails("tilt-prepare apply other-b", "other-a and other-b both need port 9440", "--health-addr")

	t.Log("One that stands in the code is moved by the build")
	p.Replace("other-b/main.go", computed, `":9440"`)
	fixture.Contains(t, p.Run("tilt-prepare", "build", "other-b"), "In this build, 9440 at")
	p.Run("tilt-prepare", "apply", "other-b")
}
