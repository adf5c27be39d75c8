//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// alone returns a project with one provider, on a cluster that other subtests share.
func alone(t *testing.T, cluster *harness.Cluster, name, settings, objects string) *harness.Project {
	p := harness.New(t, fixture.Provider(name), fixture.Settings(harness.AllowLoopback+settings, name))
	p.Env = append(p.Env, "KUBECONFIG="+cluster.Kubeconfig, "TILT_IMAGE_0=localhost/built:1")
	p.Write(name+"/config/default/more.yaml", objects)
	return p
}

// poseAsKind names the cluster's context as kind would, and has a script stand in for docker.
func poseAsKind(p *harness.Project, docker string) {
	p.Write("kind.kubeconfig", strings.ReplaceAll(p.Run("kubectl", "config", "view", "--raw"), embedded.Context, "kind-posing"))
	p.Write("bin/docker", "#!/bin/sh\n[ \"$1\" != -v ] || exec echo Docker version 1\n"+docker+"\n")
	p.Run("chmod", "+x", "bin/docker")
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("kind.kubeconfig"), "CAPI_KIND_CLUSTER_NAME=posing", "PATH="+p.Path("bin")+":"+os.Getenv("PATH"))
}

func apply(p *harness.Project, name string) string {
	p.T.Helper()
	return p.Run("tilt-prepare", "apply", name, "--wait=false")
}

func TestApply(t *testing.T) {
	shared := harness.New(t, fixture.Settings(harness.AllowLoopback))
	cluster := shared.StartCluster()
	shared.Run("tilt-prepare", "apply", "--inventory-crd")

	t.Run("prunes, but never a CRD or a Namespace", func(t *testing.T) {
		p := alone(t, cluster, "other-prune", "", fixture.CRD("Kept", "example.com", "v1")+`---
{apiVersion: v1, kind: Namespace, metadata: {name: spare}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: leaving}}
---
{apiVersion: example.com/v1, kind: Kept, metadata: {name: shipped}}
`)
		apply(p, "other-prune")
		fixture.Equal(t, p.Exists("kept shipped --namespace=other-prune-system"), true)
		fixture.Lacks(t, apply(p, "other-prune"), "Applied")

		p.Run("kubectl", "scale", "deployment/other-prune", "--replicas=3", "--namespace=other-prune-system")
		p.Write("other-prune/config/default/more.yaml", "")
		fixture.Contains(t, apply(p, "other-prune"), "Deleted ConfigMap other-prune-system/leaving")
		fixture.Equal(t, p.Get("deployment other-prune --namespace=other-prune-system", "{.spec.replicas}"), "1")
		fixture.Equal(t, p.Exists("configmap leaving --namespace=other-prune-system"), false)
		fixture.Equal(t, p.Exists("crd kepts.example.com"), true)
		fixture.Equal(t, p.Get("namespace spare", "{.status.phase}"), "Active")
	})

	t.Run("creates the namespace of manifests that have none", func(t *testing.T) {
		p := alone(t, cluster, "other-bare", "apply_timeout: 1m", "")
		p.Replace("other-bare/config/default/manager.yaml", "  name: other-bare-system\n", "  name: unrelated\n")
		fixture.Contains(t, apply(p, "other-bare"), "Applied Deployment other-bare-system/other-bare")
	})

	t.Run("keeps a custom resource that must now wait for a new webhook", func(t *testing.T) {
		objects := fixture.CRD("Mover", "example.com", "v1") + "---\n{apiVersion: example.com/v1, kind: Mover, metadata: {name: a}}\n"
		p := alone(t, cluster, "other-move", "", objects)
		apply(p, "other-move")
		p.Write("other-move/config/default/more.yaml", objects+"---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: none}}")
		fixture.Lacks(t, apply(p, "other-move"), "Deleted")
		p.Run("kubectl", "delete", "validatingwebhookconfiguration", "none")
	})

	t.Run("builds an observability tool's chart when it is applied", func(t *testing.T) {
		p := alone(t, cluster, "other-watched", "deploy_observability: [prometheus]", "")
		fixture.Extract(t, p.Dir, `
-- go.mod --
module sigs.k8s.io/cluster-api
-- hack/observability/namespace.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: observability}}
-- hack/observability/prometheus/kustomization.yaml --
resources: [../namespace.yaml]
helmCharts: [{name: local, releaseName: prometheus}]
-- hack/observability/prometheus/charts/local/Chart.yaml --
{apiVersion: v2, name: local, version: 1.0.0}
-- hack/observability/prometheus/charts/local/values.yaml --
-- hack/observability/prometheus/charts/local/templates/all.yaml --
{{- range list "exporter" "server" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus-{{ . }}, namespace: observability}
spec: {selector: {matchLabels: {a: {{ . }} } }, template: {metadata: {labels: {a: {{ . }} } }, spec: {containers: [{name: a, image: x}]} } }
{{- end }}
`)
		printed := p.Run("tilt-prepare", "apply", "--addon", "prometheus")
		fixture.Contains(t, printed, "Applied Deployment observability/prometheus-exporter", "name: prometheus-server")
		fixture.Lacks(t, printed, "name: prometheus-exporter")
		fixture.Contains(t, p.Run("tilt-prepare", "delete", "--addon", "prometheus"), "Deleted Deployment observability/prometheus-exporter")
	})

	t.Run("fails at once on a dropped stored version or a changed selector", func(t *testing.T) {
		p := alone(t, cluster, "other-switch", "", fixture.CRD("Branch", "example.com", "v1alpha1"))
		apply(p, "other-switch")
		p.Replace("other-switch/config/default/more.yaml", "v1alpha1", "v1beta1")
		fixture.Lacks(t, p.Fails("tilt-prepare apply other-switch", "v1alpha1", "delete customresourcedefinition branchs.example.com"), "Waiting")
		p.Replace("other-switch/config/default/more.yaml", "v1beta1", "v1alpha1")
		for range 2 {
			p.Replace("other-switch/config/default/manager.yaml", "{app: other-switch}", "{app: renamed}")
		}
		p.Fails("tilt-prepare apply other-switch", "spec.selector", "delete deployment other-switch --namespace other-switch-system")
		fixture.Equal(t, p.Get("deployment other-switch --namespace=other-switch-system", "{.spec.selector.matchLabels.app}"), "other-switch")
	})

	for _, installer := range []string{"--field-manager=clusterctl", "--field-manager=tilt", "--field-manager=helm --server-side"} {
		name := "ipam-" + strings.Fields(strings.TrimPrefix(installer, "--field-manager="))[0]
		t.Run("takes over from "+name, func(t *testing.T) {
			p := alone(t, cluster, name, "", "")
			released := strings.Replace(fixture.Read(t, p.Path(name+"/config/default/manager.yaml")), "        args:",
				"        livenessProbe: {httpGet: {port: 1}}\n        env: [{name: RELEASED, value: x}]\n        args:", 1)
			fixture.Check(t, p.Apply(released+"      - {name: released-sidecar, image: x}\n", strings.Fields(installer)...))
			fixture.Check(t, p.Apply(strings.NewReplacer("NAME", name, "SHORT", strings.TrimPrefix(name, "ipam-")).Replace(`
{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, metadata: {name: NAME}, providerName: SHORT, type: IPAMProvider, version: v1.0.0}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, labels: {cluster.x-k8s.io/provider: NAME}}
spec: {selector: {matchLabels: {a: NAME}}, template: {metadata: {labels: {a: NAME}}, spec: {containers: [{name: a, image: x}]}}}
`)))
			apply(p, name)
			pod := p.Get("deployment "+name+" --namespace="+name+"-system", "{.spec.template}")
			fixture.Contains(t, pod, "localhost/built:1")
			fixture.Lacks(t, pod, "RELEASED", "livenessProbe", "released-sidecar")
			fixture.Equal(t, p.Get("providers --all-namespaces --field-selector=metadata.name="+name, "{.items[*].metadata.namespace}"), name+"-system")
			fixture.Equal(t, p.Get("deployment "+name, "{.spec.replicas}"), "0")
		})
	}

	t.Run("retries a bad connection, with a huge CRD and a placeholder caBundle", func(t *testing.T) {
		var huge strings.Builder
		huge.WriteString(strings.Replace(fixture.CRD("Huge", "example.com", "v1"), "  scope:",
			"  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {name: a, namespace: b}}}}\n  scope:", 1))
		huge.WriteString("        properties:\n")
		for i := 0; huge.Len() < 2_500_000; i++ {
			// As in real CRDs, most bytes are indentation: the API server could not store 2.5 MB of JSON.
			fmt.Fprintf(&huge, "          field%d:\n            type: string\n            description: |-\n%s", i, strings.Repeat(strings.Repeat(" ", 40)+"a line of its description\n", 15))
		}
		p := alone(t, cluster, "other-huge", "apply_timeout: 1m", huge.String())
		var requests atomic.Int64
		p.Proxy(cluster, func(w http.ResponseWriter, _ *http.Request) bool {
			switch requests.Add(1) % 7 {
			case 1:
				w.WriteHeader(http.StatusTooManyRequests)
			case 3:
				panic(http.ErrAbortHandler)
			case 5:
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				return false
			}
			return true
		})
		fixture.Contains(t, apply(p, "other-huge"), "Applied CustomResourceDefinition huges.example.com")
		p.Replace("other-huge/config/default/more.yaml", "field0", "renamed")
		fixture.Contains(t, apply(p, "other-huge"), "Applied CustomResourceDefinition huges.example.com")
	})

	t.Run("gives up at apply_timeout, and says what it waited for", func(t *testing.T) {
		p := alone(t, cluster, "other-late", "apply_timeout: 2s", "{apiVersion: nowhere.example.com/v1, kind: Never, metadata: {name: a}}")
		p.Fails("tilt-prepare apply other-late", "apply_timeout", "does not serve Never")
	})

	t.Run("keeps a secret out of a refusal and out of Tilt's input", func(t *testing.T) {
		const secret = "hunter2-of-the-api"
		p := alone(t, cluster, "other-secret", "kustomize_substitutions: {PLAIN_NAME: "+secret+"}\nextra_args: {other-secret: --key="+secret+"}",
			`{apiVersion: v1, kind: Secret, metadata: {name: a, labels: {a: "${PLAIN_NAME}!"}}, stringData: {a: "${PLAIN_NAME}"}}`)
		fixture.Lacks(t, p.Fails("tilt-prepare apply other-secret", "Invalid value", "[hidden]!"), secret)
		p.Replace("other-secret/config/default/more.yaml", `"${PLAIN_NAME}!"`, "b")
		fixture.Lacks(t, apply(p, "other-secret")+p.Get("configmaps --namespace=tilt-prepare", "{}"), secret)
	})

	t.Run("leaves an aggregated role its rules", func(t *testing.T) {
		p := alone(t, cluster, "other-roles", "", `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: whole}, rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: whole}}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: part, labels: {part: whole}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
`)
		apply(p, "other-roles")
		p.Await("clusterrole whole", "{.rules[0].resources[0]}", "pods")
		version := p.Get("clusterrole whole", "{.metadata.resourceVersion}")
		apply(p, "other-roles")
		fixture.Equal(t, p.Get("clusterrole whole", "{.metadata.resourceVersion}"), version)
	})

	t.Run("applies additional resources and kustomizations", func(t *testing.T) {
		p := alone(t, cluster, "other-more", "providers: {other-more: {additional_resources: extra.yaml}}\nadditional_kustomizations: {extras: extras}", "")
		p.Write("other-more/extra.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: additional, namespace: default}}")
		p.Write("extras/kustomization.yaml", "configMapGenerator: [{name: script, literals: ['a=${KEPT}'], options: {disableNameSuffixHash: true}}]")
		apply(p, "other-more")
		p.Run("tilt-prepare", "apply", "--addon", "extras")
		fixture.Equal(t, p.Exists("configmap additional"), true)
		fixture.Equal(t, p.Get("configmap script", "{.data.a}"), "${KEPT}")
	})

	t.Run("installs cert-manager once, and leaves another's alone", func(t *testing.T) {
		var downloads atomic.Int64
		release := fixture.CRD("Certificate", "cert-manager.io", "v1")
		const workload = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: cert-manager, namespace: default}, " +
			"spec: {selector: {matchLabels: {a: c}}, template: {metadata: {labels: {a: c}}, spec: {containers: [{name: a, image: certs}]}}}}\n"
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			downloads.Add(1)
			if r.URL.Path == "/v9.1.0/cert-manager.yaml" {
				fmt.Fprint(w, release, workload)
			}
		}))
		defer server.Close()
		p := alone(t, cluster, "other-certs", "cert_manager_version: 9.1\ncert_manager_url: "+server.URL, "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}}")
		const crd = "crd certificates.cert-manager.io"
		fixture.Check(t, p.Apply(release))
		fixture.Contains(t, p.Run("tilt-prepare", "apply", "--cert-manager"), "left alone")
		fixture.Equal(t, p.Get(crd, "{.metadata.labels}"), "")

		p.Run("kubectl", "delete", "crd", "certificates.cert-manager.io")
		poseAsKind(p, "exit 1")
		fixture.Contains(t, p.Run("tilt-prepare", "apply", "--cert-manager"), "Warning: no image was preloaded, so the node will pull them")
		p.Run("tilt-prepare", "apply", "--cert-manager")
		fixture.Contains(t, p.Get(crd, "{.metadata}"), `"clusterctl.cluster.x-k8s.io/core":"cert-manager"`, `"cert-manager.clusterctl.cluster.x-k8s.io/version":"v9.1.0"`)
		fixture.Equal(t, downloads.Load(), 1)
	})
}

func TestDoctorAndClusterDown(t *testing.T) {
	port := harness.FreePort()
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+fmt.Sprintf("run: host\ndebug: {other-a: {port: %d}}", port), "other-a"))
	p.StartCluster()
	fixture.Contains(t, p.Run("tilt-prepare", "doctor"), "the API server reaches this machine at 127.0.0.1", "suits Go", "is allowed")
	fixture.Equal(t, p.Get("validatingwebhookconfigurations", "{.items[*].metadata.name}"), "")

	p.Run("tilt-prepare", "apply", "--inventory-crd")
	for _, name := range []string{"cluster-api", "kubevirt"} {
		fixture.Check(t, p.Apply("{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, metadata: {name: "+name+"}, providerName: "+name+", type: CoreProvider}"))
	}
	p.Write("other-a/config/default/more.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: "${NOT_SET_ANYWHERE}"}}`)
	listen(t, port)
	p.Fails("tilt-prepare doctor", "kubevirt is listed as a CoreProvider", "delete providers.clusterctl.cluster.x-k8s.io kubevirt",
		"${NOT_SET_ANYWHERE} has no value", fmt.Sprintf("port %d of other-a is taken by e2e.test", port))

	fixture.Check(t, p.Apply(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2")))
	fixture.Eventually(t, "a Cluster is accepted", func() bool {
		return p.Apply("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: costly}}") == nil
	})
	poseAsKind(p, `echo "$*" >>engine.log; [ "$1" = ps ] && echo posing`)
	p.Fails("tilt-prepare cluster down", "default/costly", "--force")
	fixture.Lacks(t, fixture.Read(t, p.Path("engine.log")), "rm ")
}
