package deploy

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const usersOfCRDs = `
apiVersion: v1
kind: List
items:
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: a, name: labelled}}
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: a, name: of-another-provider}}
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: b, name: labelled}}
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: b, name: owner}}
- apiVersion: example.com/v2
  kind: Rack
  metadata: {namespace: a, name: one, labels: {cluster.x-k8s.io/cluster-name: labelled}, finalizers: [example.com/rack]}
- {apiVersion: example.com/v2, kind: Rack, metadata: {namespace: b, name: two}}
- {apiVersion: example.com/v2, kind: Pool, metadata: {namespace: b, name: shared, finalizers: [example.com/pool]}}
`

func TestTheClustersThatUseACRDAreDeletedBeforeIt(t *testing.T) {
	api := fakeapi.Start(t)
	api.Create(fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2"))
	for _, kind := range []string{"Rack", "Pool", "Unused"} {
		api.Create(fixture.CRD(kind, "example.com", "v2"))
	}
	api.Create(usersOfCRDs)
	api.Adopt("core", "Cluster b/owner", "Rack b/two")
	advice := func(crd string) string {
		err := resetNeeded(t.Context(), api.Client(), errors.New("refused"), []string{crd})
		fixture.Equal(t, NeedsReset(err), true)
		return err.Error()
	}

	fixture.Contains(t, advice("racks.example.com"), `
  kubectl --context fake delete --namespace a clusters.cluster.x-k8s.io labelled &&
  kubectl --context fake delete --namespace b clusters.cluster.x-k8s.io owner &&
  kubectl --context fake delete customresourcedefinition racks.example.com
`, "If it no longer runs, go back")
	fixture.Contains(t, advice("clusters.cluster.x-k8s.io"), "clusters.cluster.x-k8s.io labelled of-another-provider &&")
	fixture.Contains(t, advice("pools.example.com"), "First delete whatever uses pools.example.com")
	fixture.Lacks(t, advice("unuseds.example.com"), "Cluster", "finalizers")

	t.Log("No command is given while it is not known what it would leak")
	api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/racks") {
			return false
		}
		fakeapi.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "not for you")
		return true
	})
	fixture.Contains(t, advice("racks.example.com"), "not for you", "go back first")
	fixture.Lacks(t, advice("racks.example.com"), "kubectl")
}
