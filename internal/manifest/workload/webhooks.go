package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

const maxWebhookTimeoutSec = 30

// PatchWebhooks drops the placeholder caBundle that the API server refuses. When debugging, it gives admission
// webhooks the longest timeout, for the sake of a paused controller.
func PatchWebhooks(objects []*manifest.Object, debugging bool) {
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			if slices.Contains([]string{"", "Cg==", "XG4="}, strings.TrimSpace(webhook.Text("clientConfig", "caBundle"))) {
				webhook.Remove("clientConfig", "caBundle")
			}
			if debugging && o.Ref().IsAdmissionWebhook() {
				webhook.Set(maxWebhookTimeoutSec, "timeoutSeconds")
			}
		}
	}
}

// WebhookServices returns the Services, as NAMESPACE/NAME, that lead webhooks to the container's pod, and the port
// they lead to. A runtime extension is often registered from elsewhere, so any of its Services on HTTPS's port counts.
func (c Container) WebhookServices(objects []*manifest.Object, defaultNamespace string, isExtension bool) (services []string, port int) {
	selecting := map[string]corev1.ServiceSpec{}
	for _, o := range objects {
		var spec corev1.ServiceSpec
		if o.Ref().Is("", "Service") && o.Get(&spec, "spec") == nil && len(spec.Selector) > 0 &&
			labels.SelectorFromSet(spec.Selector).Matches(labels.Set(c.Pod.Labels)) {
			selecting[cmp.Or(o.GetNamespace(), defaultNamespace)+"/"+o.GetName()] = spec
		}
	}

	var targets []manifest.ServiceReference
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			if target := webhook.ClientConfig().Service; target != nil {
				targets = append(targets, *target)
			}
		}
	}
	for _, o := range objects {
		if isExtension && o.Ref().Is("", "Service") {
			targets = append(targets, manifest.ServiceReference{Namespace: cmp.Or(o.GetNamespace(), defaultNamespace), Name: o.GetName()})
		}
	}

	for _, target := range targets {
		name := target.Namespace + "/" + target.Name
		for _, servicePort := range selecting[name].Ports {
			if servicePort.Port == cmp.Or(target.Port, 443) && !slices.Contains(services, name) {
				services = append(services, name)
				port = cmp.Or(port, c.PortNumber(servicePort.TargetPort), int(servicePort.Port))
			}
		}
	}
	return services, port
}

// CalledServices returns the Services, as NAMESPACE/NAME, that admission and conversion webhooks call. Each has the
// first object that names it.
func CalledServices(objects []*manifest.Object) map[string]manifest.Ref {
	callers := map[string]manifest.Ref{}
	for _, o := range objects {
		if !o.Ref().IsAdmissionWebhook() && !convertsByWebhook(o) {
			continue
		}
		for _, webhook := range o.Webhooks() {
			if target := webhook.ClientConfig().Service; target != nil {
				name := target.Namespace + "/" + target.Name
				callers[name] = cmp.Or(callers[name], o.Ref())
			}
		}
	}
	return callers
}

// convertsByWebhook reports whether an object is a CRD whose conversion webhook gets calls. With one version it gets none.
func convertsByWebhook(o *manifest.Object) bool {
	spec, _ := o.Object["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	return len(versions) > 1 && o.Text("spec", "conversion", "strategy") == "Webhook"
}
