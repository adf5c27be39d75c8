package deploy

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// takeOver makes way for an object that Helm, clusterctl or another Tilt may have installed.
func takeOver(ctx context.Context, client *kube.Client, o *manifest.Object, live *metav1.ObjectMeta) error {
	switch ref := o.Ref(); {
	case ref.Is(manifest.InventoryGroup, "Provider"):
		return replaceInventoryEntries(ctx, client, o)
	case hasFieldsToAdopt(ref, live):
		return adoptFields(ctx, client, ref, live.ManagedFields)
	}
	return nil
}

// hasFieldsToAdopt reports whether a live object decides what runs, and has fields that no apply of ours has written.
func hasFieldsToAdopt(ref manifest.Ref, live *metav1.ObjectMeta) bool {
	decidesWhatRuns := ref.IsWorkload() || ref.IsAdmissionWebhook() || ref.IsCRD() || ref.IsExtensionConfig() ||
		ref.Is("", "Service")
	return live != nil && decidesWhatRuns && slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		isOurs := entry.Manager == kube.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
		return !isOurs && !staysWithManager(entry)
	})
}

// staysWithManager reports whether some fields are a status, or were written by one of the cluster's own controllers.
func staysWithManager(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == "kube-controller-manager" || entry.Manager == "kube-apiserver" ||
		strings.Contains(entry.Manager, "cainjector") || entry.Subresource == "status" || entry.FieldsV1 == nil
}

// adoptFields claims the fields of other installers. Server-side apply then removes those that the manifests lack;
// otherwise a released probe or variable would linger in the pod. The cluster's own controllers keep theirs.
func adoptFields(
	ctx context.Context, client *kube.Client, ref manifest.Ref, entries []metav1.ManagedFieldsEntry,
) error {
	var kept []metav1.ManagedFieldsEntry
	fields := fieldpath.NewSet()
	for _, entry := range entries {
		if staysWithManager(entry) {
			kept = append(kept, entry)
			continue
		}
		owned, err := fieldsOf(entry)
		if err != nil {
			return errors.Wrapf(err, "reading the managed fields of %s", ref)
		}
		fields = fields.Union(owned)
	}

	raw, err := fields.ToJSON()
	if err != nil {
		return err
	}
	ours := metav1.ManagedFieldsEntry{
		Manager: kube.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: ref.APIVersion,
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
	}
	ours.FieldsV1.SetRawBytes(raw)

	patch := ref.Empty()
	patch.Set(append(kept, ours), "metadata", "managedFields")
	return client.Merge(ctx, ref, patch.Object)
}

// fieldsOf returns the fields that one manager owns.
func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return fields, nil
	}
	return fields, fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes()))
}

// replaceInventoryEntries removes an earlier inventory entry of the same provider, and stops its controller if that
// runs in another namespace. It is the one deletion of what another tool made: clusterctl refuses two such entries.
func replaceInventoryEntries(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	entries, err := kube.List[manifest.InventoryEntry](ctx, client, manifest.InventoryRef("", ""), "")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		ref := manifest.InventoryRef(entry.Namespace, entry.Name)
		// Upstream files a provider that it does not know as a core, under its bare label.
		isMisfiled := entry.Namespace == o.GetNamespace() && entry.Name == entry.ProviderName
		sameType := string(entry.Type) == o.Text("type") || isMisfiled
		sameNameAndType := entry.ProviderName == o.Text("providerName") && sameType
		sameProvider := entry.Name == o.GetName() || sameNameAndType
		if ref == o.Ref() || !sameProvider {
			continue
		}
		if entry.Namespace != o.GetNamespace() {
			if err := stopDeployments(ctx, client, entry); err != nil {
				return err
			}
		}
		if _, err := client.Delete(ctx, ref, entry.UID); err != nil {
			return err
		}
		fmt.Fprintf(client.Log, "Replaced the inventory entry %s\n", ref)
	}
	return nil
}

// stopDeployments scales the Deployments of an inventory entry to zero.
func stopDeployments(ctx context.Context, client *kube.Client, entry manifest.InventoryEntry) error {
	ref := manifest.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: entry.Namespace}
	deployments, err := kube.List[appsv1.Deployment](ctx, client, ref, manifest.ProviderLabel+"="+entry.Name)
	if err != nil {
		return err
	}
	isStopped := func(d appsv1.Deployment) bool { return *d.Spec.Replicas == 0 }
	for _, deployment := range slices.DeleteFunc(deployments, isStopped) {
		ref.Name = deployment.Name
		patch := ref.Empty()
		patch.Set(0, "spec", "replicas")
		if err := client.Merge(ctx, ref, patch.Object); err != nil {
			return err
		}
		fmt.Fprintf(client.Log, "Scaled %s to zero, so that only your build reconciles\n", ref)
	}
	return nil
}
