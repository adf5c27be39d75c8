package template

import (
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func TestAMissingClassIsAppliedFirstAndOnlyThen(t *testing.T) {
	dir := fixture.Dir(t, `
-- class.yaml --
{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {name: quick}}
-- cluster.yaml --
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a}, spec: {topology: ${TOPOLOGY}}}
`)
	p := &plan.Plan{Dir: dir, Cluster: plan.Cluster{ApplyTimeout: time.Minute}, Templates: []plan.Template{
		{Name: "small", Flavor: "small", File: dir + "/cluster.yaml"},
		{Name: "quick.clusterclass", Flavor: "quick", ClusterClass: true, File: dir + "/class.yaml"},
	}}
	for topology, want := range map[string]string{
		"{classRef: {name: quick}}":                    "Applied ClusterClass default/quick\n",
		"{class: quick, classNamespace: shared}":       "Applied ClusterClass shared/quick\n",
		"{classRef: {name: quick, namespace: has-it}}": "",
		"null": "",
		"{classRef: {name: other}}": "Warning: the Cluster will wait until you apply ClusterClass default/other: " +
			"no provider has a clusterclass-other.yaml\n",
	} {
		api := fakeapi.Start(t)
		api.Create(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2") + fixture.CRD("ClusterClass", "cluster.x-k8s.io", "v1beta2"))
		api.Create("{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {name: quick, namespace: has-it}}")
		values := templatevars.New(p.Templates[0], &settings.Settings{}, map[string]string{"TOPOLOGY": topology})
		rendered, err := Render(p.Templates[0], values, &redact.Secrets{})
		fixture.Check(t, err)
		fixture.Check(t, rendered.ApplyMissingClass(fakeapi.Patience(t), api.Client(), p, &redact.Secrets{}))
		fixture.Equal(t, api.Log.String(), want)
	}
}
