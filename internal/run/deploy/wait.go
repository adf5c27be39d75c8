package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
)

// WaitForPod waits until the controller runs, ready, in a pod of this very template. It fails with the log if the
// controller keeps crashing, since only a failing command turns a resource red.
func WaitForPod(ctx context.Context, client *kube.Client, controller workload.Container) error {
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

// WaitForWebhooks waits until each webhook behind a Service has its CA and answers the API server.
func WaitForWebhooks(ctx context.Context, client *kube.Client, objects []*manifest.Object) error {
	services := map[manifest.ServiceReference]bool{}
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			if service := webhook.ClientConfig().Service; service != nil {
				services[manifest.ServiceReference{Namespace: service.Namespace, Name: service.Name, Port: cmp.Or(service.Port, 443)}] = true
			}
		}
		if err := waitForCA(ctx, client, o); err != nil {
			return err
		}
	}
	for service := range services {
		if err := client.Retry(ctx, func() error { return ping(ctx, client, service) }); err != nil {
			return err
		}
	}
	return nil
}

// ping takes any answer from the webhook's server, which is usually a 404. A Status is the API server's own answer.
func ping(ctx context.Context, client *kube.Client, service manifest.ServiceReference) error {
	body, err := client.Raw(ctx, fmt.Sprintf("/api/v1/namespaces/%s/services/https:%s:%d/proxy/", service.Namespace, service.Name, service.Port))
	var own metav1.Status
	var answer apierrors.APIStatus
	switch {
	case apierrors.IsForbidden(err):
		return nil // This user may not ask.
	case json.Unmarshal(body, &own) == nil && own.Kind == "Status":
		err = errors.New(own.Message)
	case err == nil, errors.As(err, &answer) && answer.Status().Code < http.StatusInternalServerError:
		return nil
	}
	return kube.Waiting("the webhook Service %s/%s does not answer: %v", service.Namespace, service.Name, err)
}

func waitForCA(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	if len(o.Webhooks()) == 0 || !slices.ContainsFunc(manifest.InjectCAAnnotations, func(key string) bool { return o.GetAnnotations()[key] != "" }) {
		return nil
	}
	return client.Retry(ctx, func() error {
		live := &manifest.Object{}
		if _, err := client.Get(ctx, o.Ref(), live); err != nil {
			return err
		}
		for _, webhook := range live.Webhooks() {
			if webhook.ClientConfig().CABundle == "" {
				return kube.Waiting("cert-manager has not put a CA into %s", o.Ref())
			}
		}
		return nil
	})
}
