//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// gate is a runtime extension that holds up each new Cluster. Only its label tells its type, and it does not register itself.
const gate = `
-- gate/go.mod --
module gate

go 1.22
-- gate/main.go --
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
)

const retryAfter = 2

func main() {
	port, certificates := flag.String("webhook-port", "9443", ""), flag.String("webhook-cert-dir", "", "")
	flag.Parse()
	const hooks = "hooks.runtime.cluster.x-k8s.io/v1alpha1"
	http.HandleFunc("/"+hooks+"/discovery", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "{%q: %q, %q: [{%q: %q, %q: {%q: %q, %q: %q}}]}", "status", "Success", "handlers",
			"name", "gate", "requestHook", "apiVersion", hooks, "hook", "BeforeClusterCreate")
	})
	http.HandleFunc("/"+hooks+"/beforeclustercreate/gate", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "{%q: %q, %q: %q, %q: %d}", "status", "Success", "message", "the gate is shut", "retryAfterSeconds", retryAfter)
	})
	http.HandleFunc("/judge", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "", http.StatusTeapot); log.Print("judged") })
	log.Fatal(http.ListenAndServeTLS(":"+*port, *certificates+"/tls.crt", *certificates+"/tls.key", nil))
}
-- gate/tilt-provider.yaml --
{name: gate, config: {image: gate}}
-- gate/config/default/kustomization.yaml --
namespace: gate-system
labels: [{pairs: {cluster.x-k8s.io/provider: runtime-extension-gate}}]
resources: [all.yaml]
-- gate/config/default/all.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: gate-system}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate}
spec:
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      containers: [{name: manager, image: gate, volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs}]}]
      volumes: [{name: cert, secret: {secretName: gate-cert}}]
---
{apiVersion: v1, kind: Service, metadata: {name: gate}, spec: {selector: {app: gate}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: gate}
spec: {secretName: gate-cert, dnsNames: [gate.gate-system.svc], issuerRef: {name: gate}}
`

const gateRegistration = `
apiVersion: runtime.cluster.x-k8s.io/v1beta2
kind: ExtensionConfig
metadata:
  name: gate
  annotations: {runtime.cluster.x-k8s.io/inject-ca-from-secret: gate-system/gate-cert}
spec:
  clientConfig: {service: {namespace: gate-system, name: gate, port: 443}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: judge.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates]}]
  clientConfig: {service: {namespace: gate-system, name: gate, path: /judge}}
`

func TestTheCoreCallsExtensionsOnTheHost(t *testing.T) {
	providers := append([]string{"test-extension"}, inMemoryProviders...)
	p := harness.NewClone(t)
	fixture.Extract(t, p.Dir, gate)
	settings := "management_cluster: embedded\nprovider_repos: [., gate]\nenable_providers: [gate, " + strings.Join(providers, ", ") + "]\n"
	awaitDiscovered := func(name string) {
		p.Await("extensionconfig "+name, `{.status.conditions[?(@.type=="Discovered")].status}`, "True")
	}

	t.Log("Upstream's extension fails while the core's gate is off, and is tried again when the core restarts")
	p.Write("tilt-settings.yaml", settings+`kustomize_substitutions: {EXP_RUNTIME_SDK: "false"}`)
	p.Fails("tilt-prepare up --detach", "RuntimeSDK feature flag")
	tilt := p.Attach()
	p.Write("tilt-settings.yaml", settings)
	awaitDiscovered("test-extension")
	p.AwaitState("ready", "")
	tilt.AwaitGreen()

	t.Log("A second loop on this machine would lack the in-memory backend's port")
	second := harness.NewClone(t)
	second.Write("tilt-settings.yaml", "management_cluster: embedded\nenable_providers: [docker]")
	second.Run("tilt-prepare", "download")
	second.Fails("tilt-prepare doctor", "port 19000 of docker's in-memory backend is taken")

	t.Log("What kubectl registers reaches the host, also when it is applied again")
	for range 2 {
		fixture.Check(t, p.Apply(gateRegistration))
	}
	awaitDiscovered("gate")
	fixture.Eventually(t, "the webhook is called", func() bool {
		_ = p.Apply("{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}", "--dry-run=server")
		return strings.Contains(p.Run("tilt-prepare", "logs", "gate"), "judged")
	})

	t.Log("The hook holds a Cluster up, until a save changes its answer")
	p.Run("tilt-prepare", "template", "apply", "in-memory", "--cluster-name=c")
	awaitWhy(p, "Cause: Cluster c is not ready", "the gate is shut")
	fixture.Equal(t, p.Get("devclusters", "{.items}"), "[]")
	p.Replace("gate/main.go", "retryAfter = 2", "retryAfter = 0")
	p.Await("cluster c", "{.status.initialization.infrastructureProvisioned}", "true")

	t.Log("The registration follows the extension to another port")
	p.Write("tilt-settings.yaml", settings+"extra_args: {gate: [--webhook-port=9555]}")
	p.Await("extensionconfig gate", "{.spec.clientConfig.url}", "https://127.0.0.1:9555")
	p.Await("validatingwebhookconfiguration gate", "{.webhooks[0].clientConfig.url}", "https://127.0.0.1:9555/judge")
}
