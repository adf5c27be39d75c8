package template

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// startDeleting leaves an object waiting for a finalizer.
func (p *project) startDeleting(name string) {
	p.Edit(name, func(o *manifest.Object) {
		o.SetFinalizers([]string{"example.com/slow"})
		o.SetDeletionTimestamp(new(metav1.Now()))
	})
}

func TestNothingIsAppliedOntoAnObjectThatIsBeingDeleted(t *testing.T) {
	for _, name := range []string{"Cluster default/one", "Secret default/one-login", "ConfigMap common/identity"} {
		p := newProject(t, "")
		p.apply("small", "CLUSTER_NAME=one")
		p.startDeleting(name)
		p.Writes("apply")

		p.write(fixture.Settings("templates: {small: {before: exit 1}}", "a"))
		fixture.Fails(t, p.try(fakeapi.Patience(t), "small", "CLUSTER_NAME=one"),
			name+" is being deleted", "example.com/slow", "once it has gone")
		fixture.Equal(t, p.Writes("apply"), nil)

		p.Remove(name)
		p.write(fixture.Settings("", "a"))
		p.apply("small", "CLUSTER_NAME=one")
		fixture.Equal(t, p.Has(name), true)
	}
}

func TestAClassThatIsBeingDeletedDoesNotCountAsThere(t *testing.T) {
	p := newProject(t, "")
	p.write("-- a/templates/cluster-template-small.yaml --" + strings.Replace(small, "spec: {", "spec: {topology: {class: quick}, ", 1))
	p.apply("quick.clusterclass")
	p.startDeleting("ClusterClass default/quick")

	rendered, err := p.render("small")
	fixture.Check(t, err)
	fixture.Fails(t, rendered.ApplyMissingClass(fakeapi.Patience(t), p.Client(), p.plan, &p.secrets),
		"ClusterClass default/quick is being deleted")
}

func TestApplyingWaitsForANamespaceThatIsBeingDeleted(t *testing.T) {
	// The first is the cluster's, and the second is among the template's objects.
	for _, namespace := range []string{"team", "common"} {
		p := newProject(t, "")
		p.Create("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
		p.startDeleting("Namespace " + namespace)
		path := "/namespaces/" + namespace
		fixture.Fails(t, p.try(p.GiveUpAt(path), "small", "NAMESPACE=team"), "Namespace "+namespace+" is being deleted")
		fixture.Equal(t, p.Writes("apply"), nil)

		var reads atomic.Int32
		p.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, path) && reads.Add(1) == 3 {
				p.Remove("Namespace " + namespace)
			}
			return false
		})
		p.apply("small", "CLUSTER_NAME=one", "NAMESPACE=team")
		fixture.Equal(t, p.Get("Namespace "+namespace).GetDeletionTimestamp(), nil)
		fixture.Equal(t, p.Has("Cluster team/one"), true)
	}
}
