package deploy

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestPruningSparesCRDsAndNamespaces(t *testing.T) {
	c := start(t)
	c.apply("a", object("Namespace own"), poolCRD, object("ConfigMap gone"), object("ConfigMap stays"),
		object("Pool p"), object("Deployment d"))
	c.apply("a", object("ConfigMap stays"))
	c.deleted("Deployment default/d", "Pool default/p", "ConfigMap default/gone")
	fixture.Contains(t, c.Log.String(), "Deleted ConfigMap default/gone")
}

func TestPruningSparesWhatAnotherSetHasApplied(t *testing.T) {
	c := start(t)
	c.apply("a", object("ConfigMap moving"))
	c.apply("b", object("ConfigMap moving"))
	c.apply("a")
	c.deleted()
	c.apply("b")
	c.deleted("ConfigMap default/moving")
}

func TestPruningSparesWhatNowWaitsForTheController(t *testing.T) {
	c := start(t)
	dir, provider := workdir.Dir(t.TempDir()), &plan.Provider{Manifests: plan.Manifests{Name: "a"}}
	for _, more := range []string{"", object("ValidatingWebhookConfiguration w")} {
		early, late := ProviderSets(dir, provider, fakeapi.Objects(t, poolCRD+object("Pool p")+more))
		fixture.Check(t, ApplyInOrder(fakeapi.Patience(t), c.Client(), early, late, func() error { return nil }))
	}
	c.deleted()
}

func TestTakingDownDeletesOnlyWorkloadsAndAdmissionWebhooks(t *testing.T) {
	c := start(t)
	set := c.set("a", object("Namespace own"), poolCRD, object("Pool p"), object("Secret s"), object("Service s"),
		object("Deployment d"), object("StatefulSet s"), object("DaemonSet d"), object("MutatingWebhookConfiguration w"))
	set.Digest = "whole"
	fixture.Check(t, c.try(set))
	c.apply("b", object("Deployment other"))
	fixture.Equal(t, c.record("a").Digest, "whole")

	c.takeDown("a")
	c.deleted("MutatingWebhookConfiguration w", "DaemonSet default/d", "StatefulSet default/s", "Deployment default/d")
	fixture.Equal(t, c.record("a").Digest, "")
	c.takeDown("a")
	c.takeDown("never-applied")
	fixture.Equal(t, c.record("never-applied").Objects, nil)
	c.deleted()
}
