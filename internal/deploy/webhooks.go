package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// WaitForWebhooks waits until each webhook behind a Service has its CA and answers the API server.
func WaitForWebhooks(ctx context.Context, client *kube.Client, objects []*manifest.Object) error {
	services := map[manifest.ServiceReference]bool{}
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			if service := webhook.ClientConfig().Service; service != nil {
				service.Path, service.Port = "", cmp.Or(service.Port, 443)
				services[*service] = true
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

// ping calls a webhook's server through the API server. Any answer of its own will do, and is usually a 404; a Status
// comes from the API server.
func ping(ctx context.Context, client *kube.Client, service manifest.ServiceReference) error {
	const proxy = "/api/v1/namespaces/%s/services/https:%s:%d/proxy/"
	body, err := client.Raw(ctx, fmt.Sprintf(proxy, service.Namespace, service.Name, service.Port))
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

// waitForCA waits until an object that asks for an injected CA has one in each of its webhooks.
func waitForCA(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	isSet := func(key string) bool { return o.GetAnnotations()[key] != "" }
	if len(o.Webhooks()) == 0 || !slices.ContainsFunc(manifest.InjectCAAnnotations, isSet) {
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
