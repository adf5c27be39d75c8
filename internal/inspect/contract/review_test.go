package check

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const (
	infra     = "infrastructure.cluster.x-k8s.io"
	isUp      = "status.initialization.provisioned:boolean"
	aggregate = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a, labels: {cluster.x-k8s.io/aggregate-to-manager: "true"}}
rules: [{apiGroups: [example.com], resources: [aclusters], verbs: ["*"]}]
`
)

func asV1beta1(crd string) string { return strings.ReplaceAll(crd, "/v1beta2:", "/v1beta1:") }

func TestEachRuleIsBrokenAlone(t *testing.T) {
	for rule, crd := range fixture.ContractBreaches() {
		breaches := ContractBreaches(fakeapi.Objects(t, crd), provider.Infrastructure)
		if len(breaches) != 1 || breaches[0].Rule != rule {
			t.Errorf("%s: got %v", rule, breaches)
		}
	}
}

func TestWhatKeepsItsContractIsLeftAlone(t *testing.T) {
	crd := fixture.ContractCRD
	for name, objects := range map[string]string{
		"v1beta2":                  crd("ACluster", infra, isUp),
		"v1beta1":                  asV1beta1(crd("ACluster", infra, "status.ready:boolean")),
		"a machine, with template": crd("AMachine", infra, isUp, "spec.providerID:string") + crd("AMachineTemplate", infra, "spec.template.spec.a:string"),
		"a hosted control plane":   crd("AControlPlane", infra, "status.initialization.controlPlaneInitialized:boolean"),
		"its own group":            crd("ACluster", "example.com", isUp) + aggregate,
		"a schema that is open":    strings.Replace(fixture.CRD("ACluster", infra, "v1"), "metadata:", "metadata:\n  labels: {cluster.x-k8s.io/v1beta1: v1}", 1),
		"an old version that went": strings.Replace(crd("ACluster", infra, isUp), ": v1}", ": v1alpha1_v1}", 1),
		"kinds with no role":       crd("AClusterIdentity", infra) + crd("ARoleConfig", infra) + crd("AMachinePoolMachine", infra),
		"a kind with a like name":  crd("ACluster", infra, isUp) + crd("SpareCluster", infra, "spec.a:string"),
		"another API's cluster":    fixture.CRD("DatabaseCluster", "example.com", "v1"),
	} {
		if breaches := ContractBreaches(fakeapi.Objects(t, objects), provider.Infrastructure); len(breaches) > 0 {
			t.Errorf("%s: got %v", name, breaches)
		}
	}
}

func TestABreachNamesWhatIsMissing(t *testing.T) {
	crd := fixture.ContractCRD
	for objects, want := range map[string]string{
		asV1beta1(crd("ACluster", infra, isUp)):                                                         "the v1beta1 contract makes mandatory for its role, InfraCluster: status.ready (boolean)",
		crd("ACluster", infra, "status.initialization.provisioned:string"):                              "status.initialization.provisioned (boolean)",
		crd("AClusterTemplate", infra, "spec.a:string"):                                                 "spec.template (object)",
		crd("AConfig", "bootstrap.cluster.x-k8s.io"):                                                    "status.dataSecretName (string), status.initialization.dataSecretCreated",
		crd("AControlPlane", infra, "spec.version:string"):                                              "status.version (string)",
		crd("AMachinePool", infra):                                                                      "spec.providerIDList (array), status.replicas (integer)",
		crd("ACluster", "example.com", isUp) + strings.Replace(aggregate, `"*"`, "get, list, watch", 1): "may not patch, update, create, delete it",
	} {
		fixture.Contains(t, ContractBreaches(fakeapi.Objects(t, objects), provider.Infrastructure)[0].Message, want)
	}
}
