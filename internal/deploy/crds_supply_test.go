package deploy

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// importsHall makes the provider a import a module that defines the group hall.example.org, and one that only names it.
const importsHall = `
-- a/go.mod --
module a

go 1.22

require (
	example.org/hall v1.0.0
	example.org/client v1.0.0
	k8s.io/apimachinery v0.0.0
)

replace example.org/hall => ../hall

replace example.org/client => ../client

replace k8s.io/apimachinery => ../machinery
-- a/main.go --
package main

import (
	_ "example.org/client"
	_ "example.org/hall/api"
)
-- machinery/go.mod --
module k8s.io/apimachinery
-- machinery/pkg/apis/meta/v1/types.go --
package v1
-- hall/go.mod --
module example.org/hall
-- hall/api/rack.go --
// +groupName=hall.example.org
package api

import _ "k8s.io/apimachinery/pkg/apis/meta/v1"

type Rack struct{}

func (Rack) DeepCopyObject() {}
-- client/go.mod --
module example.org/client
-- client/client.go --
package client

const group = "hall.example.org"
`

var rack = NeededCRD{Group: "hall.example.org", Version: "v1", Kind: "Rack"}

func prepared(t *testing.T, archives ...string) *plan.Plan {
	fixture.OwnState(t)
	dir := fixture.Dir(t, append([]string{fixture.Provider("a"), fixture.Settings("management_cluster: embedded", "a")}, archives...)...)
	p, err := prepare.Run(t.Context(), prepare.Options{Dir: dir})
	fixture.Check(t, err)
	fixture.Check(t, p.Err())
	return p
}

func supplierFor(t *testing.T, archives ...string) (*CRDSupplier, *fakeapi.Server) {
	api := fakeapi.Start(t)
	return &CRDSupplier{Client: api.Client(), Provider: &prepared(t, archives...).Providers[0], Log: &api.Log}, api
}

func supplies(t *testing.T, s *CRDSupplier, need NeededCRD) bool {
	t.Helper()
	isChanged, err := s.Supply(fakeapi.Patience(t), need)
	fixture.Check(t, err)
	return isChanged
}

// crdNamed returns a CRD of the group hall.example.org that has a short name, by which a test knows its file.
func crdNamed(kind, version, shortName string) string {
	return strings.Replace(fixture.CRD(kind, "hall.example.org", version), "names: {", "names: {shortNames: ["+shortName+"], ", 1)
}

func shortNameOf(api *fakeapi.Server, plural string) string {
	var names []string
	_ = api.Get("CustomResourceDefinition "+plural+".hall.example.org").Get(&names, "spec", "names", "shortNames")
	return names[0]
}

func TestAGroupIsSuppliedFromTheModuleThatDefinesIt(t *testing.T) {
	const converts = "  conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: a, namespace: a}}}}\n"
	const labelled = "metadata:\n  labels: {cluster.x-k8s.io/v1beta2: v1, cluster.x-k8s.io/provider: hall}\n"
	s, api := supplierFor(t, importsHall,
		"-- hall/a-patch.yaml --\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: racks.hall.example.org}}",
		"-- hall/chart.yaml --\n{{ if .Values.crds }}\n"+crdNamed("Rack", "v1", "{{ .Values.name }}"),
		"-- hall/old.yaml --\n"+crdNamed("Rack", "v0", "old"),
		"-- hall/test/rack.yaml --\n"+crdNamed("Rack", "v1", "test"),
		"-- hall/config/crd/all.yaml --\n"+strings.Replace(crdNamed("Rack", "v1", "real"), "metadata:\n", labelled, 1)+converts+
			crdNamed("Shelf", "v1", "real")+crdNamed("Door", "v1", "real")+fixture.CRD("Gate", "yard.example.org", "v1"),
		"-- a/hack/rack.yaml --\n"+crdNamed("Rack", "v1", "copy")+crdNamed("Lamp", "v1", "copy"))
	api.Create(crdNamed("Door", "v1", "users"))

	fixture.Equal(t, supplies(t, s, rack), true)
	fixture.Equal(t, len(api.Names("CustomResourceDefinition")), 4)
	for plural, want := range map[string]string{"racks": "real", "shelfs": "real", "lamps": "copy", "doors": "users"} {
		fixture.Equal(t, shortNameOf(api, plural), want)
	}
	crd := api.Get("CustomResourceDefinition racks.hall.example.org")
	fixture.Equal(t, crd.Text("spec", "conversion", "strategy"), "")
	fixture.Equal(t, crd.GetLabels(), map[string]string{"cluster.x-k8s.io/v1beta2": "v1", suppliedMark: "true"})
	fixture.Contains(t, api.Log.String(), "Rack in hall.example.org", "the Go module example.org/hall", "No controller of theirs runs")

	fixture.Equal(t, supplies(t, s, rack), false)
}

func TestWhatCannotBeSuppliedIsSaid(t *testing.T) {
	s, api := supplierFor(t, importsHall, "-- hall/rack.yaml --\n"+crdNamed("Rack", "v1", "real"))
	_, err := s.Supply(fakeapi.Patience(t), NeededCRD{Group: "yard.example.org", Kind: "Gate"})
	fixture.Fails(t, err, "neither the repo nor a Go package")

	api.Create(crdNamed("Rack", "v2", "users"))
	_, err = s.Supply(fakeapi.Patience(t), rack)
	fixture.Fails(t, err, "a CRD of that name, without that version")
	fixture.Equal(t, api.Writes("apply"), nil)
}

func TestTheReposOwnCRDsAreSuppliedOnlyIfItsManifestsHaveNone(t *testing.T) {
	leftOut := "-- a/config/crd/rack.yaml --\n" + crdNamed("Rack", "v1", "first") + "-- a/test/door.yaml --\n" + crdNamed("Door", "v1", "test")
	s, api := supplierFor(t, leftOut, "-- a/config/default/more.yaml --\n"+crdNamed("Shelf", "v1", "own"))
	fixture.Equal(t, supplies(t, s, NeededCRD{}), false)
	fixture.Equal(t, api.Log.String(), "")

	s, api = supplierFor(t, leftOut)
	file := s.Provider.Context + "/config/crd/rack.yaml"
	fixture.Equal(t, LeftOutCRDs(s.Provider), []string{file})
	fixture.Equal(t, supplies(t, s, NeededCRD{}), true)
	fixture.Equal(t, api.Names("CustomResourceDefinition"), []string{"CustomResourceDefinition racks.hall.example.org"})

	t.Log("A supplied CRD follows its file, also in a later run")
	s = &CRDSupplier{Client: s.Client, Provider: s.Provider, Log: s.Log}
	for _, name := range []string{"second", "third"} {
		fixture.Write(t, file, crdNamed("Rack", "v1", name))
		fixture.Check(t, s.Refresh(fakeapi.Patience(t)))
		fixture.Equal(t, shortNameOf(api, "racks"), name)
	}

	t.Log("Once somebody else has applied it, it is theirs")
	api.Edit("CustomResourceDefinition racks.hall.example.org", func(o *manifest.Object) {
		o.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl-client-side-apply"}})
	})
	fixture.Write(t, file, crdNamed("Rack", "v1", "fourth"))
	fixture.Check(t, s.Refresh(fakeapi.Patience(t)))
	fixture.Equal(t, shortNameOf(api, "racks"), "third")
}

func TestALeftOutRoleIsSuppliedOnlyIfOneOfItsOwnAggregatesIt(t *testing.T) {
	role := func(name, label string) string {
		return "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + name + ", labels: {" + label + ": x}}, " +
			"rules: [{apiGroups: [apps], resources: [deployments], verbs: [list]}]}\n"
	}
	files := "-- a/config/extra/roles.yaml --\n" + role("wanted", "to-manager") + role("admin", "to-admin") +
		"-- a/config/default/more.yaml --\n" + role("shipped", "to-manager") + `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: manager}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {to-manager: x}}]}}
`
	s, api := supplierFor(t, files, "-- a/config/crd/rack.yaml --\n"+crdNamed("Rack", "v1", "own"))
	fixture.Equal(t, supplies(t, s, NeededCRD{}), true)
	fixture.Equal(t, api.Names("ClusterRole"), []string{"ClusterRole wanted"})
	fixture.Equal(t, api.Get("ClusterRole wanted").GetLabels()["to-manager"], "x")

	// Manifests that leave out no CRD are whole, and a gap in their roles must show.
	s, _ = supplierFor(t, files)
	fixture.Equal(t, supplies(t, s, NeededCRD{}), false)
}

func TestForeignGroups(t *testing.T) {
	p := prepared(t, "-- a/config/default/more.yaml --\n"+fixture.CRD("Gate", "yard.example.org", "v1")+`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: [{apiGroups: ["", "*", apps, hall.example.org,
  yard.example.org, coordination.k8s.io, cluster.x-k8s.io, bootstrap.cluster.x-k8s.io]}, {apiGroups: [hall.example.org]}]}`)
	objects, err := manifest.ReadFilesWithoutCRDs(p.Providers[0].Files...)
	fixture.Check(t, err)
	fixture.Equal(t, ForeignGroups(p, objects), []string{"hall.example.org"})
}
