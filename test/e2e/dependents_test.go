//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const clusterWithAddons = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}", labels: {addons: "yes"}}
spec:
  clusterNetwork: {services: {cidrBlocks: [10.128.0.0/12]}, pods: {cidrBlocks: [192.168.0.0/16]}}
  topology:
    classRef: {name: in-memory}
    version: ${KUBERNETES_VERSION}
    controlPlane: {replicas: 1}
    workers: {machineDeployments: [{class: default-worker, name: workers, replicas: 1}]}
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata: {name: addons}
spec:
  clusterSelector: {matchLabels: {addons: "yes"}}
  resources: [{kind: ConfigMap, name: own}, {kind: ConfigMap, name: earlier}, {kind: Secret, name: later}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {a: "# nothing"}}
`

func TestWhatAClusterResourceSetNamesSurvivesItsTemplate(t *testing.T) {
	p := harness.NewClone(t)
	p.Write("addons.yaml", clusterWithAddons)
	p.Write("tilt-settings.yaml", `management_cluster: embedded
enable_providers: [kubeadm-bootstrap, kubeadm-control-plane, docker]
templates: {docker/addons: {path: addons.yaml}}`)
	tilt := p.StartTilt("tilt-prepare", "up")
	useItsCluster(p, tilt)
	tilt.Await("docker is ready")
	tilt.AwaitGreen()

	t.Log("The core gives the set one object of the user's that is older than it, and one that is younger")
	p.Run("kubectl", "create", "configmap", "earlier", "--from-literal=a=# nothing")
	p.Run("tilt-prepare", "template", "apply", "addons", "--cluster-name", "quick")
	fixture.Eventually(t, "the cluster has its Machines and Secrets", func() bool {
		return len(strings.Fields(p.Get("machines", "{.items[*].metadata.name}"))) == 2 && p.Exists("secret quick-kubeconfig")
	})
	p.Run("kubectl", "create", "secret", "generic", "later", "--type=addons.cluster.x-k8s.io/resource-set", "--from-literal=a=# nothing")
	for _, name := range []string{"configmap own", "configmap earlier", "secret later"} {
		p.Await(name, "{.metadata.ownerReferences[*].kind}", "ClusterResourceSet")
	}

	t.Log("Those two survive, and all else goes")
	output := p.Run("tilt-prepare", "template", "delete", "addons")
	kept := regexp.MustCompile(`(?m)^Kept [^,]*`).FindAllString(output, -1)
	fixture.Equal(t, slices.Sorted(slices.Values(kept)), []string{"Kept ConfigMap default/earlier", "Kept Secret default/later"})
	fixture.Lacks(t, output, "Warning")
	// The garbage collector has passed an object once it has taken off the owner that has gone.
	for _, name := range []string{"configmap earlier", "secret later"} {
		p.Await(name, "{.metadata.ownerReferences[*].kind}", "Namespace")
	}
	p.Await("clusters,clusterresourcesets,machines,devmachines,kubeadmconfigs,configmaps,secrets", "{.items[*].metadata.name}", "earlier later")
	pressCtrlC(p, tilt)
}

func TestDependentsAreKeptWhileAConversionWebhookIsDown(t *testing.T) {
	p := alone(t, harness.New(t).StartCluster(), "other-convert", "", "")
	apply(p, "other-convert")

	// The preferred version, v2, is not the stored one.
	const in = "--namespace=other-convert-system"
	fixture.Check(t, p.Apply(fixture.CRD("Pool", "example.com", "v1")))
	p.Run("kubectl", "wait", "--for=condition=established", "crd", "--all")
	fixture.Check(t, p.Apply("{apiVersion: example.com/v1, kind: Pool, metadata: {name: mine}, spec: {a: a}}", in))
	p.Run("kubectl", "patch", "pool", "mine", in, "--type=merge", "--field-manager=stand-in", "--patch",
		`{"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "other-convert", "uid": "`+
			p.Get("deployment other-convert "+in, "{.metadata.uid}")+`"}]}}`)
	fixture.Check(t, p.Apply(fixture.CRD("Pool", "example.com", "v1")+`  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1"}}`))
	fixture.Eventually(t, "the preferred version cannot be listed", func() bool {
		_, err := p.Try("kubectl", "get", "--raw", "/apis/example.com/v2/pools?limit=1")
		return err != nil && strings.Contains(err.Error(), "conversion webhook")
	})

	output := p.Run("tilt-prepare", "delete", "other-convert")
	fixture.Contains(t, output, "Kept Pool other-convert-system/mine", "Deleted Deployment")
	fixture.Equal(t, strings.Count(output, "Kept"), 1)
	fixture.Lacks(t, output, "Warning")
}
