//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// readyMade are providers with no controller. Their objects are created with the status that one would give them.
const readyMade = `
-- infrastructure-a/tilt-provider.yaml --
{name: infrastructure-a, config: {version: v1.0.0}}
-- infrastructure-a/config/default/kustomization.yaml --
resources: [all.yaml]
-- control-plane-b/tilt-provider.yaml --
{name: control-plane-b, config: {version: v1.0.0}}
-- control-plane-b/config/default/kustomization.yaml --
resources: [all.yaml]
-- control-plane-b/templates/cluster-template-made.yaml --
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}"}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ACluster, name: "${CLUSTER_NAME}"}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: BControlPlane, name: "${CLUSTER_NAME}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: ACluster
metadata: {name: "${CLUSTER_NAME}"}
spec: {region: "${REGION}"}
status: {initialization: {provisioned: true}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1
kind: BControlPlane
metadata: {name: "${CLUSTER_NAME}"}
status: {initialization: {controlPlaneInitialized: true}}
`

// startManagement starts a loop with the core, those providers, an ipam- one and an other- one.
func startManagement(t *testing.T) *harness.Project {
	p := harness.NewCloneOn(t, harness.NewestCAPIVersion)
	fixture.Extract(t, p.Dir, readyMade)
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: %s-system}}\n"
	p.Write("infrastructure-a/config/default/all.yaml", fmt.Sprintf(namespace, "a")+
		fixture.ContractCRD("ACluster", "infrastructure.cluster.x-k8s.io", "spec.region:string", "status.initialization.provisioned:boolean"))
	p.Write("control-plane-b/config/default/all.yaml", fmt.Sprintf(namespace, "b")+
		fixture.ContractCRD("BControlPlane", "controlplane.cluster.x-k8s.io", "status.initialization.controlPlaneInitialized:boolean"))
	p.Write("other-greeter/config/default/crd.yaml", fixture.CRD("Widget", "example.com", "v1"))
	p.Replace("other-greeter/config/default/kustomization.yaml", "resources:\n", "resources:\n- crd.yaml\n")
	p.Write("tilt-settings.yaml", `management_cluster: embedded
provider_repos: [., infrastructure-a, control-plane-b]
enable_providers: [infrastructure-a, control-plane-b, ipam-example, other-greeter]
kustomize_substitutions: {REGION: north}`)
	p.Detach()
	return p
}

// TestClusterctlByProviderType tests the cells that docs/reference/provider-types.md marks.
func TestClusterctlByProviderType(t *testing.T) {
	program := harness.Clusterctl(t)
	from, to := startManagement(t), startManagement(t)
	clusterctl := func(args string) (string, error) {
		return from.Try("tilt-prepare", "exec", "--", "sh", "-c", `"$0" --config "$TILT_PREPARE_CLUSTERCTL_CONFIG" `+args, program)
	}
	succeeds := func(args string) string {
		t.Helper()
		output, err := clusterctl(args)
		fixture.Check(t, err)
		t.Logf("clusterctl %s:\n%s", args, output)
		return output
	}

	t.Log("generate cluster finds a control-plane provider's template, and the settings' variable")
	succeeds("generate cluster c --flavor made --write-to c.yaml")
	from.Run("kubectl", "apply", "--filename=c.yaml")
	fixture.Equal(t, from.Get("acluster c", "{.spec.region}"), "north")
	from.Await("cluster c", "{.status.initialization.controlPlaneInitialized}", "true")
	fixture.Contains(t, succeeds("describe cluster c --echo"), "Cluster/c", "ACluster/c", "BControlPlane/c")

	t.Log("upgrade plan and generate provider know all types but other")
	upgrades := succeeds("upgrade plan")
	fixture.Equal(t, len(regexp.MustCompile(`(Core|IPAM|Infrastructure|ControlPlane)Provider .* Already up to date`).FindAllString(upgrades, -1)), 4)
	fixture.Lacks(t, upgrades, "greeter")
	fixture.Contains(t, succeeds("generate provider --infrastructure a"), "aclusters")

	t.Log("move takes what a Cluster owns and what is labelled for it, whatever the provider's type")
	metadata := map[string]string{
		"owned":    fmt.Sprintf("ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: c, uid: %s}]", from.Get("cluster c", "{.metadata.uid}")),
		"labelled": `labels: {clusterctl.cluster.x-k8s.io/move: ""}`,
		"loose":    "labels: {}",
	}
	for name, more := range metadata {
		fixture.Check(t, from.Apply(fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s, %s}}", name, more)))
		fixture.Check(t, from.Apply(fmt.Sprintf("{apiVersion: ipam.example.com/v1alpha1, kind: AddressPool, metadata: {name: %s, %s}, spec: {cidr: 10.0.0.0/24}}", name, more)))
	}
	succeeds("move --to-kubeconfig " + to.Status().Kubeconfig)
	names := func(p *harness.Project) string {
		return strings.Join(strings.Fields(p.Get("clusters,aclusters,bcontrolplanes,addresspools,widgets", "{range .items[*]}{.kind}/{.metadata.name} {end}")), " ")
	}
	fixture.Equal(t, names(to), "Cluster/c ACluster/c BControlPlane/c AddressPool/labelled AddressPool/owned Widget/labelled Widget/owned")
	fixture.Equal(t, names(from), "AddressPool/loose Widget/loose")
	to.Await("addresspool owned", "{.status.gateway}", "10.0.0.1")
}
