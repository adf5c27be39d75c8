package workload

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// Webhooks are those that a controller serves.
type Webhooks struct {
	// Services and Port are those of WebhookServices, and Paths those of RequiredPaths.
	Services []string
	Port     int
	Paths    []string
}

// RequiredPaths returns the paths that the objects register behind some Services, and that the controller must serve.
//
// Providers register the webhooks of a feature that is gated off, and do not serve them. Nothing says which webhook
// belongs to which gate. So a controller with feature gates need serve only the paths that look mistyped.
func (c Container) RequiredPaths(objects []*manifest.Object, services, extraArgs []string) (paths []string) {
	hasGates := slices.ContainsFunc(slices.Concat(c.Command, c.Args, extraArgs), func(arg string) bool {
		return strings.Contains(arg, "feature-gates")
	})

	for _, o := range objects {
		if !o.Ref().IsAdmissionWebhook() && !convertsByWebhook(o) {
			continue
		}
		for _, webhook := range o.Webhooks() {
			target := webhook.ClientConfig().Service
			if target == nil || !slices.Contains(services, target.Namespace+"/"+target.Name) {
				continue
			}
			if !hasGates || !isGeneratedPath(target.Path, webhook) {
				paths = append(paths, cmp.Or(target.Path, "/"))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isGeneratedPath reports whether a path is one that controller-runtime gives a webhook for one of these rules.
// See https://github.com/kubernetes-sigs/controller-runtime/blob/v0.25.3/pkg/builder/webhook.go#L342
func isGeneratedPath(path string, webhook *manifest.Object) bool {
	var rules []struct{ APIGroups, APIVersions, Resources []string }
	if err := webhook.Get(&rules, "rules"); err != nil || len(rules) == 0 {
		return path == "/convert"
	}

	parts := generatedPath.FindStringSubmatch(path)
	if parts == nil {
		return false
	}
	group, version, kind := parts[1], parts[2], parts[3]
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})

	for _, rule := range rules {
		hasGroup := slices.ContainsFunc(rule.APIGroups, func(name string) bool { return strings.ReplaceAll(name, ".", "-") == group })
		// Some providers' markers name the resource in the singular.
		hasResource := slices.Contains(rule.Resources, plural.Resource) || slices.Contains(rule.Resources, kind)
		if hasGroup && hasResource && slices.Contains(rule.APIVersions, version) {
			return true
		}
	}
	return false
}

// generatedPath matches such a path's group, version and kind.
var generatedPath = regexp.MustCompile(`^/(?:validate|mutate)-(.*)-(\w+)-(\w+)$`)
