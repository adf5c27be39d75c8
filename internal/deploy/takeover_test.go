package deploy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAnInstallersFieldsAreClaimedAndAControllersAreNot(t *testing.T) {
	c := start(t)
	c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: default, managedFields: [
  {manager: helm, operation: Update, fieldsV1: {"f:spec": {"f:paused": {}}}},
  {manager: kube-controller-manager, operation: Update, fieldsV1: {"f:metadata": {"f:annotations": {}}}}]}}`)
	// The fake's apply keeps no managed fields, so they are read just before it.
	claimed := make(chan []metav1.ManagedFieldsEntry, 1)
	c.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("force") && strings.HasSuffix(r.URL.Path, "/deployments/d") {
			claimed <- c.Get("Deployment default/d").GetManagedFields()
		}
		return false
	})
	c.apply("a", object("Deployment d"))
	var got []string
	for _, entry := range <-claimed {
		got = append(got, fmt.Sprintf("%s %s %s", entry.Manager, entry.Operation, entry.FieldsV1.GetRawBytes()))
	}
	fixture.Equal(t, got, []string{
		`kube-controller-manager Update {"f:metadata":{"f:annotations":{}}}`, `tilt-prepare Apply {"f:spec":{"f:paused":{}}}`,
	})
}

func TestAnEarlierInventoryEntryIsReplaced(t *testing.T) {
	entry := func(namespace, name, providerName, providerType string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: Provider, metadata: {namespace: %s, name: %s}, providerName: %s, type: %s}\n",
			manifest.InventoryAPIVersion, namespace, name, providerName, providerType)
	}
	for name, test := range map[string]struct {
		earlier         string
		deleted, scaled []string
	}{
		"in another namespace": {
			entry("old", "ipam-a", "a", "IPAMProvider"), []string{"Provider old/ipam-a"}, []string{"Deployment old/released"},
		},
		"filed as a core":  {entry("default", "a", "a", "CoreProvider"), []string{"Provider default/a"}, nil},
		"of another type":  {earlier: entry("old", "bootstrap-a", "a", "BootstrapProvider")},
		"of another name":  {earlier: entry("old", "ipam-b", "b", "IPAMProvider")},
		"in the same spot": {earlier: entry("default", "ipam-a", "a", "IPAMProvider")},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.Create(string(manifest.InventoryCRD) + test.earlier + object("Namespace old") + object("Deployment old/unrelated") + `---
{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1},
 metadata: {name: released, namespace: old, labels: {cluster.x-k8s.io/provider: ipam-a}}}`)
			c.apply("a", entry("default", "ipam-a", "a", "IPAMProvider"))
			c.deleted(test.deleted...)
			fixture.Equal(t, c.Writes("merge"), test.scaled)
			fixture.Equal(t, c.Get("Deployment old/released").Object["spec"], any(map[string]any{"replicas": int64(1 - len(test.scaled))}))
		})
	}
}
