package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

const (
	admissionVersion = "admissionregistration.k8s.io/v1"
	extensionGroup   = "runtime." + manifest.ClusterGroup
)

// redirection makes what calls a controller's Services call this machine instead. Nothing answers for a Service, which
// has no pod, and its name cannot be resolved from the host.
type redirection struct {
	provider string
	// services are NAMESPACE/NAME, server is the controller's URL, and bundle is its CA in base64.
	services       []string
	server, bundle string
}

func (r *Runner) redirection(t target) redirection {
	return redirection{
		provider: r.Provider.Name, services: r.Provider.Controller.WebhookServices,
		server: "https://" + net.JoinHostPort(t.endpoint.Address(), strconv.Itoa(t.endpoint.WebhookPort())),
		bundle: base64.StdEncoding.EncodeToString(t.ca.PEM()),
	}
}

// name is that of the policy. A provider's own name need not be one that Kubernetes allows.
func (to redirection) name() string { return deploy.ObjectName("tilt-prepare-" + to.provider) }

// annotation holds the server on a redirected object, so that the object can follow it to another port.
func (to redirection) annotation() string { return to.name() + "/redirected" }

// originalAnnotation holds an original as JSON.
func (to redirection) originalAnnotation() string { return to.name() + "/original" }

// original is what an object called before it was redirected. It is that of the first such webhook, since all of the
// controller's Services lead to one server.
type original struct {
	Service  manifest.ServiceReference `json:"service"`
	CABundle string                    `json:"caBundle,omitempty"`
	// Annotations are those that ask for a caBundle.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// pathAt returns the path of a webhook that has been redirected to a server.
func pathAt(server string, config manifest.ClientConfig) (path string, isThere bool) {
	path, isThere = strings.CutPrefix(config.URL, server)
	if server == "" || !isThere {
		return "", false
	}
	return path, path == "" || path[0] == '/'
}

// change redirects an object's webhooks, and reports whether any was not redirected yet.
func (to redirection) change(o *manifest.Object) (isChanged bool) {
	before, isNoted := o.GetAnnotations()[to.annotation()], false
	for _, webhook := range o.Webhooks() {
		config := webhook.ClientConfig()
		path, wasRedirected := pathAt(before, config)
		isCurrent := before == to.server && config.CABundle == to.bundle
		switch service := config.Service; {
		case service != nil && slices.Contains(to.services, service.Namespace+"/"+service.Name):
			path = service.Path
			if !isNoted {
				to.noteOriginal(o, config)
				isNoted = true
			}
		case !wasRedirected || isCurrent:
			continue
		}

		isChanged = true
		webhook.Set(manifest.ClientConfig{URL: to.server + path, CABundle: to.bundle}, "clientConfig")
		o.SetAnnotation(to.annotation(), to.server)
	}
	return isChanged
}

// noteOriginal stores on an object what it has called so far, along with the annotations that would overwrite our CA.
func (to redirection) noteOriginal(o *manifest.Object, config manifest.ClientConfig) {
	was := original{Service: *config.Service, CABundle: config.CABundle, Annotations: map[string]string{}}
	for _, key := range manifest.InjectCAAnnotations {
		if value, isSet := o.GetAnnotations()[key]; isSet {
			was.Annotations[key] = value
			o.Remove("metadata", "annotations", key)
		}
	}
	text, _ := json.Marshal(was) // It holds only text and a number.
	o.SetAnnotation(to.originalAnnotation(), string(text))
}

// undo is the reverse of change. It reports whether the object had been redirected.
func (to redirection) undo(o *manifest.Object) (isChanged bool) {
	annotations := o.GetAnnotations()
	var was original
	if json.Unmarshal([]byte(annotations[to.originalAnnotation()]), &was) != nil {
		return false
	}

	for _, webhook := range o.Webhooks() {
		config := webhook.ClientConfig()
		if path, isRedirected := pathAt(annotations[to.annotation()], config); isRedirected {
			service := was.Service
			service.Path = path
			// Without cert-manager, a pod's certificate is of the local CA too.
			webhook.Set(manifest.ClientConfig{Service: &service, CABundle: cmp.Or(was.CABundle, config.CABundle)}, "clientConfig")
		}
	}
	for key, value := range was.Annotations {
		o.SetAnnotation(key, value)
	}
	o.Remove("metadata", "annotations", to.annotation())
	o.Remove("metadata", "annotations", to.originalAnnotation())
	return true
}

// webhookKinds returns the kinds in which others register a controller's webhooks.
func webhookKinds(ctx context.Context, client *kube.Client) ([]manifest.Ref, error) {
	kinds := []manifest.Ref{
		{APIVersion: admissionVersion, Kind: "ValidatingWebhookConfiguration"},
		{APIVersion: admissionVersion, Kind: "MutatingWebhookConfiguration"},
	}
	extensions, err := client.Stored(ctx, extensionGroup, "ExtensionConfig")
	if extensions.Kind != "" {
		kinds = append(kinds, extensions)
	}
	return kinds, err
}

// changeLive redirects the objects from elsewhere that are older than the policy, or than the controller's port.
func (to redirection) changeLive(ctx context.Context, client *kube.Client) error {
	if len(to.services) == 0 {
		return nil
	}
	kinds, err := webhookKinds(ctx, client)
	if err != nil {
		return err
	}

	for _, kind := range kinds {
		if err := client.Retry(ctx, func() error { return to.changeAll(ctx, client, kind) }); err != nil {
			return errors.Wrapf(err, "pointing each %s at %s", kind.Kind, to.provider)
		}
	}
	return nil
}

func (to redirection) changeAll(ctx context.Context, client *kube.Client, kind manifest.Ref) error {
	items, err := kube.List[map[string]any](ctx, client, kind, "")
	for _, fields := range items {
		o := kind.Empty()
		o.Object = fields
		o.SetAPIVersion(kind.APIVersion)
		o.SetKind(kind.Kind)
		if !to.change(o) {
			continue
		}
		if err := client.Replace(ctx, o); err != nil {
			return err
		}
		fmt.Fprintf(client.Log, "%s now calls %s.\n", o.Ref(), to.server)
	}
	return err
}
