package check

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestWhichWebhooksAreMiswired(t *testing.T) {
	const sound = `
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: cert, namespace: a}, spec: {dnsNames: [hooks.a.svc]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: a/cert}}
webhooks: [{clientConfig: {service: {name: hooks, namespace: a}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: PLACE/HOLDER}}
`
	for manifests, want := range map[string][]string{
		sound: nil,
		strings.Replace(sound, "a/cert", "old/cert", 1):         {"old/cert"},
		strings.Replace(sound, "hooks.a.svc", "hooks.b.svc", 1): {"hooks.a.svc"},
	} {
		var objects []string
		for _, found := range findMiswired(&plan.Provider{}, fakeapi.Objects(t, manifests)) {
			objects = append(objects, found.Object)
		}
		fixture.Equal(t, objects, want)
	}
}

func TestWhoMayNotElectALeader(t *testing.T) {
	const sound = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {serviceAccountName: own, containers: [{name: a}]}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: a}
roleRef: {kind: ClusterRole, name: whole}
subjects: [{kind: ServiceAccount, name: own}]
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: whole}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: part, labels: {a: b}}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"]}]
`
	p := &plan.Provider{Controller: &plan.Controller{Kind: "Deployment", Name: "a", Container: "a", ElectsLeader: true}}
	for manifests, want := range map[string]int{
		sound:                               0,
		sound[:strings.Index(sound, "---")]: 0,
		strings.Replace(sound, "ClusterRole, name: whole", "ClusterRole, name: cluster-admin", 1): 0,
		strings.Replace(sound, "[leases]", "[pods]", 1):                                           1,
		strings.Replace(sound, "ServiceAccount, name: own", "ServiceAccount, name: other", 1):     1,
	} {
		fixture.Equal(t, len(findNoLeases(p, fakeapi.Objects(t, manifests))), want)
	}
}
