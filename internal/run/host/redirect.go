package host

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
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

// annotation holds the server on an object from elsewhere, so that the object can follow it to another port.
func (to redirection) annotation() string { return to.name() + "/redirected" }

// change redirects an object's webhooks, and reports whether any was not redirected yet.
func (to redirection) change(o *manifest.Object) (isChanged bool) {
	before := o.GetAnnotations()[to.annotation()]
	for _, webhook := range o.Webhooks() {
		config := webhook.ClientConfig()
		path, wasRedirected := strings.CutPrefix(config.URL, before)
		wasRedirected = wasRedirected && before != "" && (path == "" || path[0] == '/')
		if service := config.Service; service != nil && slices.Contains(to.services, service.Namespace+"/"+service.Name) {
			path = service.Path
		} else if !wasRedirected || before == to.server && config.CABundle == to.bundle {
			continue
		}

		isChanged = true
		webhook.Set(manifest.ClientConfig{URL: to.server + path, CABundle: to.bundle}, "clientConfig")
		for _, key := range manifest.InjectCAAnnotations {
			o.Remove("metadata", "annotations", key)
		}
	}
	return isChanged
}

// changeLive redirects the objects from elsewhere that are older than the policy, or than the controller's port.
func (to redirection) changeLive(ctx context.Context, client *kube.Client) error {
	if len(to.services) == 0 {
		return nil
	}
	extensions, err := client.Stored(ctx, extensionGroup, "ExtensionConfig")
	if err != nil {
		return err
	}

	kinds := []manifest.Ref{
		{APIVersion: admissionVersion, Kind: "ValidatingWebhookConfiguration"}, {APIVersion: admissionVersion, Kind: "MutatingWebhookConfiguration"},
	}
	if extensions.Kind != "" {
		kinds = append(kinds, extensions)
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
		if o.SetKind(kind.Kind); !to.change(o) {
			continue
		}

		o.SetAnnotation(to.annotation(), to.server)
		if err := client.Replace(ctx, o); err != nil {
			return err
		}
		fmt.Fprintf(client.Log, "%s now calls %s.\n", o.Ref(), to.server)
	}
	return err
}

// policySource has the API server redirect an object as it is written, also by a test or by kubectl's second apply.
const policySource = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: NAME}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {operations: [CREATE, UPDATE], apiGroups: [runtime.cluster.x-k8s.io], apiVersions: ["*"], resources: [extensionconfigs]}
    - operations: [CREATE, UPDATE]
      apiGroups: [admissionregistration.k8s.io]
      apiVersions: [v1]
      resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  variables:
  - name: hooks
    expression: "has(object.spec) ? [object.spec] : has(object.webhooks) ? object.webhooks : []"
  - name: ours
    expression: >-
      variables.hooks.transformList(i, each, has(each.clientConfig) && has(each.clientConfig.service) &&
        each.clientConfig.service.namespace + "/" + each.clientConfig.service.name in SERVICES, i)
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        size(variables.ours) == 0 ? [] : variables.ours.map(i, JSONPatch{
          op: "replace",
          path: (has(object.spec) ? "/spec" : "/webhooks/" + string(i)) + "/clientConfig",
          value: {"url": SERVER + string(variables.hooks[i].clientConfig.service.?path.orValue("")), "caBundle": BUNDLE}
        }) + [has(object.metadata.annotations)
          ? JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(KEY), value: SERVER}
          : JSONPatch{op: "add", path: "/metadata/annotations", value: {KEY: SERVER}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME}
`

// policy returns the objects that redirect what others create. Kubernetes has their kinds from 1.36.
func (to redirection) policy(ctx context.Context, client *kube.Client) ([]*manifest.Object, error) {
	if len(to.services) == 0 {
		return nil, nil
	}
	if isServed, err := client.Serves(ctx, manifest.Ref{APIVersion: admissionVersion, Kind: "MutatingAdmissionPolicy"}); !isServed {
		return nil, err
	}

	// JSON is a literal in both YAML and CEL.
	literal := func(value any) string {
		data, _ := json.Marshal(value)
		return string(data)
	}
	return manifest.Parse("", []byte(strings.NewReplacer(
		"NAME", literal(to.name()), "SERVICES", literal(to.services), "SERVER", literal(to.server),
		"BUNDLE", literal(to.bundle), "KEY", literal(to.annotation()),
	).Replace(policySource)))
}
