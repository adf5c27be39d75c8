package template

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// checkDeletions waits for the template's namespaces that are being deleted, and fails if any other of its objects is.
// It does not wait for those, since the `template delete` that waits for them too would go on to delete the rest.
func (r *Rendered) checkDeletions(ctx context.Context, client *kube.Client) error {
	for _, o := range r.Objects {
		ref := o.Ref()
		if ref.IsNamespace() {
			if _, err := deploy.AwaitNamespace(ctx, client, ref.Name); err != nil {
				return err
			}
			continue
		}

		// The client ignores the namespace of a kind that has none.
		ref.Namespace = cmp.Or(ref.Namespace, r.values.Namespace())
		if _, err := deploy.AwaitNamespace(ctx, client, ref.Namespace); err != nil {
			return err
		}

		live, err := client.Metadata(ctx, ref)
		if err != nil {
			return err
		}
		if live != nil && live.DeletionTimestamp != nil {
			return r.beingDeleted(ref, live)
		}
	}
	return nil
}

// beingDeleted returns the error for an object that the template needs, and that is being deleted.
func (r *Rendered) beingDeleted(ref manifest.Ref, live *metav1.ObjectMeta) error {
	ref.Namespace = live.Namespace
	message := fmt.Sprintf("%s is being deleted, so nothing was applied", ref)
	fix := "apply again once it has gone"
	if len(live.Finalizers) > 0 {
		fix += " (it is held by " + strings.Join(live.Finalizers, ", ") + ")"
	}
	return finding.New(finding.Position{File: r.File}, message, fix)
}
