package contract

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const (
	infra         = "infrastructure.cluster.x-k8s.io"
	isUp          = "status.initialization.provisioned:boolean"
	isInitialized = "status.initialization.controlPlaneInitialized:boolean"
	aggregate     = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a, labels: {cluster.x-k8s.io/aggregate-to-manager: "true"}}
rules: [{apiGroups: [example.com], resources: [aclusters], verbs: ["*"]}]
`
)

func asV1beta1(crd string) string { return strings.ReplaceAll(crd, "/v1beta2:", "/v1beta1:") }

func TestEachRuleIsBrokenAlone(t *testing.T) {
	for rule, crd := range fixture.ContractBreaches() {
		breaches := Breaches(fakeapi.Objects(t, crd), provider.Infrastructure, "")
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
		"a hosted control plane":   crd("AControlPlane", infra, isInitialized),
		"its own group":            crd("ACluster", "example.com", isUp) + aggregate,
		"a schema that is open":    strings.Replace(fixture.CRD("ACluster", infra, "v1"), "metadata:", "metadata:\n  labels: {cluster.x-k8s.io/v1beta1: v1}", 1),
		"an old version that went": strings.Replace(crd("ACluster", infra, isUp), ": v1}", ": v1alpha1_v1}", 1),
		"kinds with no role":       crd("AClusterIdentity", infra) + crd("ARoleConfig", infra) + crd("AMachinePoolMachine", infra),
		"a kind with a like name":  crd("ACluster", infra, isUp) + crd("SpareCluster", infra, "spec.a:string"),
		"another API's cluster":    fixture.CRD("DatabaseCluster", "example.com", "v1"),
		"another API's ready flag": unlabelled(crd("DatabaseCluster", "example.com", "status.ready:boolean")),
		"a pool, by its old flag":  crd("AMachinePool", infra, "status.ready:boolean", "spec.providerIDList:array", "status.replicas:integer"),
		"a list of versions":       crd("AControlPlane", infra, isInitialized, "spec.version:string", "status.versions:array"),
		"a map of domains, once":   asV1beta1(crd("ACluster", infra, "status.ready:boolean", "status.failureDomains:object")),
	} {
		if breaches := Breaches(fakeapi.Objects(t, objects), provider.Infrastructure, ""); len(breaches) > 0 {
			t.Errorf("%s: got %v", name, breaches)
		}
	}
}

func TestABreachNamesWhatIsMissing(t *testing.T) {
	crd := fixture.ContractCRD
	for objects, want := range map[string]string{
		asV1beta1(crd("ACluster", infra, isUp)):                                                         "status.ready (boolean); it has the fields of v1beta2, so correct the label to `cluster.x-k8s.io/v1beta2: v1`",
		crd("ACluster", infra, isUp, "status.failureDomains:object"):                                    "gives status.failureDomains the type object",
		crd("ACluster", infra, isUp, "spec.controlPlaneEndpoint:string"):                                "gives spec.controlPlaneEndpoint the type string",
		crd("AMachinePool", infra, isUp, "spec.providerIDList:array", "status.replicas:integer"):        "status.ready (boolean); add each",
		unlabelled(crd("ACluster", "example.com", isUp)):                                                "has no label",
		crd("ACluster", infra, "status.initialization.provisioned:string"):                              "status.initialization.provisioned (boolean)",
		crd("AClusterTemplate", infra, "spec.a:string"):                                                 "spec.template (object)",
		crd("AConfig", "bootstrap.cluster.x-k8s.io"):                                                    "dataSecretCreated (boolean), status.dataSecretName (string)",
		crd("AControlPlane", infra, "spec.version:string"):                                              "status.version (string)",
		crd("AMachinePool", infra):                                                                      "spec.providerIDList (array), status.replicas (integer)",
		crd("ACluster", "example.com", isUp) + strings.Replace(aggregate, `"*"`, "get, list, watch", 1): "may not patch, update, create, delete it",
	} {
		breach := Breaches(fakeapi.Objects(t, objects), provider.Infrastructure, "")[0]
		fixture.Contains(t, breach.Message+"; "+breach.Cure, want)
	}
}

func unlabelled(crd string) string { return strings.ReplaceAll(crd, "cluster.x-k8s.io/v1beta2:", "a:") }

func TestTheReleasedContractMustFitTheLabels(t *testing.T) {
	v2, v1 := fixture.ContractCRD("ACluster", infra, isUp), asV1beta1(fixture.ContractCRD("ACluster", infra, "status.ready:boolean"))
	for _, c := range []struct {
		crd, released string
		breaches      int
	}{{v2, "v1beta2", 0}, {v2, "v1beta1", 1}, {v2, "v1alpha4", 1}, {v1, "v1beta1", 0}, {v1, "v1beta2", 0}} {
		fixture.Equal(t, len(Breaches(fakeapi.Objects(t, c.crd), provider.Infrastructure, c.released)), c.breaches)
	}
}

func TestOnlyTheProvidersOwnKindsMustBeShipped(t *testing.T) {
	template := plan.Template{File: t.TempDir() + "/clusterclass-a.yaml"}
	fixture.Write(t, template.File, `kind: ACluster
# kind: AMachinePool
ref: {kind: KubeadmControlPlane, name: "${NAME}"}
ref: {kind: AControlPlane}
ref: {kind: "AClusterTemplate"}
kind: AClusterTemplate
`)
	own := fakeapi.Objects(t, fixture.ContractCRD("ACluster", infra, isUp))
	breaches := UnshippedKinds(template, own, provider.Infrastructure, []string{"acontrolplanes.controlplane.cluster.x-k8s.io"})
	fixture.Equal(t, len(breaches), 1)
	fixture.Contains(t, breaches[0].Message, "AClusterTemplate is in no", "clusterclass-a.yaml:5")
}
