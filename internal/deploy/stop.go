package deploy

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// stop ends the effect of an object that is given up and may not be deleted. A workload would go on running this
// build, and an admission webhook would refuse every request once its server has stopped. An apply undoes it.
func stop(ctx context.Context, client *kube.Client, ref manifest.Ref, uid types.UID) error {
	if !ref.IsWorkload() && !ref.IsAdmissionWebhook() {
		return nil
	}
	return client.Retry(ctx, func() error {
		live := &manifest.Object{}
		if _, err := client.Get(ctx, ref, live); err != nil || live.GetUID() != uid {
			return err
		}
		patch, done := stopPatch(live)
		patch.SetResourceVersion(live.GetResourceVersion())
		err := client.Merge(ctx, ref, patch.Object)
		if apierrors.IsConflict(err) {
			return kube.Waiting("%v", err)
		}
		if err == nil {
			fmt.Fprintf(client.Log, "%s %s\n", ref, done)
		}
		return err
	})
}

// stopPatch returns the merge patch that stops a workload or an admission webhook, and what it does in words.
func stopPatch(live *manifest.Object) (patch *manifest.Object, done string) {
	patch = live.Ref().Empty()
	switch {
	case live.Ref().IsAdmissionWebhook():
		for _, webhook := range live.Webhooks() {
			webhook.Set("Ignore", "failurePolicy")
		}
		patch.Set(live.Object["webhooks"], "webhooks")
		return patch, "now has failurePolicy Ignore, so that it blocks nothing"
	case live.GetKind() == "DaemonSet":
		patch.Set("true", "spec", "template", "spec", "nodeSelector", "tilt-prepare/stopped")
		return patch, "now selects no node"
	}
	patch.Set(0, "spec", "replicas")
	return patch, "is scaled to zero"
}
