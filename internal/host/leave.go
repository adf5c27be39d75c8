package host

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// Leave makes the cluster call a provider's Services again, if it has been calling this machine. It comes first when the
// provider is taken down, or is applied to run in the cluster. It needs no manifests.
func Leave(ctx context.Context, client *kube.Client, provider string) error {
	to := redirection{provider: provider}
	err := to.removePolicy(ctx, client)
	if err == nil {
		err = to.undoLive(ctx, client)
	}
	// Whoever may not touch webhooks has not redirected any.
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// undoLive restores each redirected object, whoever has made it.
func (to redirection) undoLive(ctx context.Context, client *kube.Client) error {
	kinds, err := webhookKinds(ctx, client)
	if err != nil {
		return err
	}

	for _, kind := range append(kinds, manifest.CRDRef("")) {
		if err := to.undoAll(ctx, client, kind); err != nil {
			if !kind.IsExtensionConfig() {
				return err
			}
			fmt.Fprintf(client.Log, "Warning: an ExtensionConfig may still call this machine for %s, since only a running core lets it be changed. "+
				"The next start on the host repairs that. For a pod or a release, create it again. The cause: %v\n", to.provider, err)
		}
	}
	return nil
}

func (to redirection) undoAll(ctx context.Context, client *kube.Client, kind manifest.Ref) error {
	// An ExtensionConfig passes through the core's webhooks, and the core may have stopped for good.
	if kind.IsExtensionConfig() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, kube.QuickTimeout)
		defer cancel()
	}

	listed, err := client.ListMetadata(ctx, kind)
	if err != nil {
		return err
	}
	for _, item := range listed {
		if item.Annotations[to.originalAnnotation()] == "" {
			continue
		}
		ref := manifest.Ref{APIVersion: kind.APIVersion, Kind: kind.Kind, Name: item.Name}
		if err := client.Retry(ctx, func() error { return to.undoOne(ctx, client, ref) }); err != nil {
			return err
		}
	}
	return nil
}

func (to redirection) undoOne(ctx context.Context, client *kube.Client, ref manifest.Ref) error {
	live := &manifest.Object{}
	if _, err := client.Get(ctx, ref, live); err != nil || !to.undo(live) {
		return err
	}
	if err := client.Replace(ctx, live); err != nil {
		return err
	}
	fmt.Fprintf(client.Log, "%s calls its Service again.\n", ref)
	return nil
}
