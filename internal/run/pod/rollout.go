package pod

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
)

// waitForPod waits until the controller runs, ready, in a pod of this very template. It fails with the log if the
// controller keeps crashing, since only a failing command turns a resource red.
func waitForPod(ctx context.Context, client *kube.Client, controller workload.Container) error {
	namespace := controller.Object.GetNamespace()
	return client.Retry(ctx, func() error {
		pods, err := kube.List[corev1.Pod](ctx, client, manifest.CoreRef("Pod", namespace, ""), labels.Set(controller.Pod.Labels).String())
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil && runsTemplate(pod, controller) {
				return podReadiness(ctx, client, pod, controller.Name)
			}
		}
		return kube.Waiting("%s has no pod yet (see: kubectl get events --namespace %s)", controller.Object.Ref(), namespace)
	})
}

func runsTemplate(pod corev1.Pod, controller workload.Container) bool {
	annotations := maps.Clone(pod.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { _, ours := controller.Pod.Annotations[key]; return !ours })
	return maps.Equal(annotations, controller.Pod.Annotations) && slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.Image == controller.Image && slices.Equal(c.Command, controller.Command) && slices.Equal(c.Args, controller.Args)
	})
}

func podReadiness(ctx context.Context, client *kube.Client, pod corev1.Pod, container string) error {
	reason := string(pod.Status.Phase)
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
		reason = cmp.Or(condition.Message, reason)
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Waiting != nil {
			reason = status.Name + ": " + status.State.Waiting.Reason + " " + status.State.Waiting.Message
		}
		if status.Name != container || status.State.Running == nil {
			continue
		}
		log, _ := client.Raw(ctx, fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/log?tailLines=80&container=%s", pod.Namespace, pod.Name, url.QueryEscape(container)))
		if strings.HasSuffix(strings.TrimSpace(string(log)), supervisor.CrashLoopMessage) {
			return errors.Errorf("the controller crashes at its start:\n%s", log)
		}
	}
	return kube.Waiting("the pod %s/%s is not ready: %s", pod.Namespace, pod.Name, reason)
}
