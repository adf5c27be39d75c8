package deploy

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
)

// TakeDown deletes a set's workloads and admission webhook configurations, and nothing else: deleting a CRD would
// take the user's objects with it. It goes by the record, so it works while the manifests are broken.
func TakeDown(ctx context.Context, client *kube.Client, name string) error {
	record, err := ReadRecord(ctx, client, name)
	if err != nil || len(record.Objects) == 0 {
		return err
	}
	record.Digest = ""
	if err := record.Write(ctx, client); err != nil {
		return err
	}
	for _, applied := range slices.Backward(record.Objects) {
		if applied.IsWorkload() || applied.IsAdmissionWebhook() {
			if err := deleteOwned(ctx, client, name, applied.Ref); err != nil {
				return err
			}
		}
	}
	return nil
}

// Owns reports whether an object was last applied by the set of that name.
func Owns(name string, live *metav1.ObjectMeta) bool {
	return live.Annotations[ownerAnnotation] == name
}

// deleteOwned spares an object that has since moved to another set.
func deleteOwned(ctx context.Context, client *kube.Client, owner string, ref manifest.Ref) error {
	live, err := client.Metadata(ctx, ref)
	if err != nil || live == nil || !Owns(owner, live) {
		return err
	}
	return Delete(ctx, client, ref)
}

// Delete deletes one object, and says so if it was there.
func Delete(ctx context.Context, client *kube.Client, ref manifest.Ref) error {
	existed, err := client.Delete(ctx, ref)
	if existed {
		fmt.Fprintf(client.Log, "Deleted %s\n", ref)
	}
	return err
}
