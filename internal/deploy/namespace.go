package deploy

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// EnsureNamespace creates a namespace if it is missing, or once it has gone if it is being deleted.
func EnsureNamespace(ctx context.Context, client *kube.Client, name string) error {
	if exists, err := AwaitNamespace(ctx, client, name); exists || err != nil {
		return err
	}

	_, err := client.Apply(ctx, manifest.CoreRef("Namespace", "", name).Empty())
	return err
}

// AwaitNamespace waits while a namespace is being deleted, since nothing can be made in it, and reports whether it exists.
func AwaitNamespace(ctx context.Context, client *kube.Client, name string) (exists bool, err error) {
	ref := manifest.CoreRef("Namespace", "", name)
	err = client.Retry(ctx, func() (err error) {
		var live corev1.Namespace
		exists, err = client.Get(ctx, ref, &live)
		if live.DeletionTimestamp == nil {
			return err
		}

		// A condition that is true names what holds the deletion up.
		causes := ""
		for _, condition := range live.Status.Conditions {
			if condition.Status == corev1.ConditionTrue {
				causes += "; " + condition.Message
			}
		}
		return kube.Waiting("%s is being deleted, and can be made again only once it has gone%s", ref, causes)
	})
	return exists, err
}
