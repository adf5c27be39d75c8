package deploy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestObjectsAreAppliedInOrder(t *testing.T) {
	c := start(t)
	c.apply("a", object("ValidatingWebhookConfiguration w"), object("Deployment d"), object("Pool p"),
		object("Secret undeclared/s"), poolCRD, object("Namespace own"))
	fixture.Equal(t, c.Writes("apply"), []string{
		"Namespace undeclared", poolCRDName, "Namespace own", "Secret undeclared/s", "Pool default/p",
		"Deployment default/d", "ValidatingWebhookConfiguration w",
	})
}

func TestWhatWaitsForTheController(t *testing.T) {
	const others = `---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: i}}
---
{apiVersion: runtime.cluster.x-k8s.io/v1alpha1, kind: ExtensionConfig, metadata: {name: e}}
`
	for more, want := range map[string][]string{
		"":                                       {"ExtensionConfig"},
		object("MutatingWebhookConfiguration w"): {"Pool", "ExtensionConfig"},
	} {
		objects := fakeapi.Objects(t, object("Pool p")+object("Secret s")+others+more)
		early, late := ProviderSets(workdir.Dir(t.TempDir()), &plan.Provider{}, objects)
		var kinds []string
		for _, o := range late.Objects {
			kinds = append(kinds, o.GetKind())
		}
		fixture.Equal(t, kinds, want)
		fixture.Equal(t, len(early.Objects), len(objects)-len(want))
	}
}

func TestOnlyWhatChangedOnEitherSideIsSent(t *testing.T) {
	c := start(t)
	apply := func(value string) []string {
		c.apply("a", object("ConfigMap c", "data: {a: "+value+"}"), object("Deployment d", "spec: {replicas: 1}"))
		return c.Writes("apply")
	}
	apply("one")
	fixture.Equal(t, apply("one"), nil)
	fixture.Equal(t, apply("two"), []string{"ConfigMap default/c"})
	c.Edit("Deployment default/d", func(o *manifest.Object) { o.Set(1, "status", "readyReplicas") })
	fixture.Equal(t, apply("two"), nil)
	c.Edit("Deployment default/d", func(o *manifest.Object) { o.Set(3, "spec", "replicas") })
	fixture.Equal(t, apply("two"), []string{"Deployment default/d"})
	c.Remove("ConfigMap default/c")
	fixture.Equal(t, apply("two"), []string{"ConfigMap default/c"})
}

func TestWhatServerSideApplyHandlesBadlyIsNotSent(t *testing.T) {
	c := start(t)
	c.apply("a", object("Secret s", "stringData: {a: hunter2}", "status: {a: b}"),
		object("ClusterRole r", "aggregationRule: {}", "rules: []"))
	secret := c.Get("Secret default/s")
	fixture.Equal(t, secret.Text("data", "a"), "aHVudGVyMg==")
	fixture.Equal(t, []any{secret.Object["stringData"], secret.Object["status"], c.Get("ClusterRole r").Object["rules"]},
		[]any{nil, nil, nil})
	fixture.Lacks(t, c.Get(recordRef("a").String()).Text("data", recordKey), "hunter2", "aHVudGVyMg")
}

func TestASharedObjectIsOnlyCreated(t *testing.T) {
	c := start(t)
	c.apply("a", object("ConfigMap there", "data: {of: a}"))
	set := c.set("b", object("ConfigMap there", "data: {of: b}"), object("ConfigMap missing", "data: {of: b}"))
	set.Shared = []string{"/ConfigMap//there", "/ConfigMap//missing"}
	fixture.Check(t, c.try(set))
	fixture.Equal(t, c.Get("ConfigMap default/there").Text("data", "of"), "a")
	fixture.Equal(t, c.Get("ConfigMap default/missing").Text("data", "of"), "b")
}

func TestApplyCRDsAppliesAndPrunesNothingElse(t *testing.T) {
	c := start(t)
	c.apply("a", poolCRD, object("ConfigMap old"))
	c.Writes("apply")
	set := c.set("a", strings.Replace(poolCRD, "versions:\n", "versions:\n  - {name: v2}\n", 1), object("ConfigMap new"))
	set.CRDDigest = "second"
	fixture.Check(t, ApplyCRDs(fakeapi.Patience(t), c.Client(), set))
	fixture.Equal(t, c.Writes("apply"), []string{poolCRDName})
	c.deleted()
	fixture.Equal(t, c.record("a").CRDDigest, "second")
}

func TestARefusalNamesTheResetCommand(t *testing.T) {
	for _, test := range []struct{ document, refusal, want string }{
		{object("Deployment d"), "field is immutable", "kubectl --context fake delete deployment d --namespace default"},
		{poolCRD, "status.storedVersions[0]: Invalid", "DELETES all objects of those kinds"},
		{object("Service s"), "a port is required", ""},
	} {
		c := start(t)
		c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			refused := r.Method == http.MethodPatch && !strings.Contains(r.URL.Path, RecordNamespace)
			if refused {
				fakeapi.Refuse(w, http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, test.refusal)
			}
			return refused
		})
		set := c.set("a", test.document)
		set.Digest = "whole"
		err := c.try(set)
		fixture.Fails(t, err, test.refusal, test.want)
		fixture.Equal(t, strings.Contains(err.Error(), "kubectl"), test.want != "")
		fixture.Equal(t, c.record("a").Digest, "")
	}
}

func TestRecordsOfSimilarNamesStayApart(t *testing.T) {
	c := start(t)
	names := []string{"provider/a-b", "provider/a/b", "provider/A_b", "provider/" + strings.Repeat("é", 300)}
	for _, name := range names {
		c.apply(name, object("Namespace own"))
		fixture.Equal(t, len(recordRef(name).Name) <= 253, true)
	}
	records, err := ReadRecords(fakeapi.Patience(t), c.Client())
	fixture.Check(t, err)
	var got []string
	for _, record := range records {
		got = append(got, record.Name)
	}
	fixture.Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(names)))
}

// Objects are sent several at a time, so this is also a test for the race detector.
func TestEachOfManyObjectsGetsItsOwnEntry(t *testing.T) {
	c := start(t)
	set := c.set("a")
	for i := range 100 {
		o := fakeapi.Objects(t, object(fmt.Sprint("ConfigMap default/c", i)))[0]
		if set.Objects = append(set.Objects, o); i%2 == 0 {
			set.Shared = append(set.Shared, o.Ref().Key())
		}
	}
	fixture.Check(t, c.try(set))
	entries := c.record("a").Objects
	fixture.Equal(t, len(entries), len(set.Objects))
	for _, entry := range entries {
		live, err := c.Client().Metadata(t.Context(), entry.Ref)
		fixture.Check(t, err)
		fixture.Equal(t, entry, Applied{Ref: entry.Ref, UID: live.UID, Created: true, State: entry.State})
	}
}

func TestASetWaitsForANamespaceThatIsBeingDeleted(t *testing.T) {
	for _, document := range []string{object("Namespace own"), object("ConfigMap own/c")} {
		c := start(t)
		c.Create(`{apiVersion: v1, kind: Namespace, metadata: {name: own, deletionTimestamp: "2020-01-01T00:00:00Z", finalizers: [a/b]},
			status: {conditions: [{status: "True", message: Some resources are remaining}, {status: "False", message: All is well}]}}`)
		err := Apply(c.GiveUpAt("/namespaces/own"), c.Client(), c.set("a", document))
		fixture.Fails(t, err, "Namespace own is being deleted", "Some resources are remaining")
		fixture.Lacks(t, err.Error(), "All is well")
		fixture.Equal(t, c.Writes("apply"), nil)
	}
}
