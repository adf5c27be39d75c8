package host

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

const policyKind = "MutatingAdmissionPolicy"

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
  - name: first
    expression: variables.hooks[variables.ours[0]].clientConfig
  - name: original
    expression: >-
      '{"service":{"namespace":"' + string(variables.first.service.namespace) + '","name":"' + string(variables.first.service.name) +
      '","port":' + string(variables.first.service.?port.orValue(443)) + '},"caBundle":"' + string(variables.first.?caBundle.orValue("")) + '"}'
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        size(variables.ours) == 0 ? [] : variables.ours.map(i, JSONPatch{
          op: "replace",
          path: (has(object.spec) ? "/spec" : "/webhooks/" + string(i)) + "/clientConfig",
          value: {"url": SERVER + string(variables.hooks[i].clientConfig.service.?path.orValue("")), "caBundle": BUNDLE}
        }) + (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {KEY: SERVER}}]) + [
          JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(KEY), value: SERVER},
          JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(ORIGINAL), value: variables.original}
        ]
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
	if isServed, err := client.Serves(ctx, to.policyRef(policyKind)); !isServed {
		return nil, err
	}

	// JSON is a literal in both YAML and CEL.
	literal := func(value any) string {
		data, _ := json.Marshal(value) // This value can always be encoded.
		return string(data)
	}
	probed := to.probeService()
	services := append([]string{probed.Namespace + "/" + probed.Name}, to.services...)
	return manifest.Parse("", []byte(strings.NewReplacer(
		"NAME", literal(to.name()), "SERVICES", literal(services), "SERVER", literal(to.server),
		"BUNDLE", literal(to.bundle), "KEY", literal(to.annotation()), "ORIGINAL", literal(to.originalAnnotation()),
	).Replace(policySource)))
}

// policyRef identifies the policy, or its binding.
func (to redirection) policyRef(kind string) manifest.Ref {
	return manifest.Ref{APIVersion: admissionVersion, Kind: kind, Name: to.name()}
}

// removePolicy deletes the policy, and waits until the API server has stopped using it, which takes up to a second.
func (to redirection) removePolicy(ctx context.Context, client *kube.Client) error {
	existed := false
	for _, ref := range []manifest.Ref{to.policyRef(policyKind + "Binding"), to.policyRef(policyKind)} {
		live, err := client.Metadata(ctx, ref)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		if _, err := client.Delete(ctx, ref, live.UID); err != nil {
			return err
		}
		fmt.Fprintf(client.Log, "Deleted %s\n", ref)
		existed = true
	}
	if !existed {
		return nil
	}

	return client.Retry(ctx, func() error {
		admitted, err := client.DryRunApply(ctx, to.probe())
		if err == nil && admitted.Annotations[to.annotation()] != "" {
			return kube.Waiting("the API server still uses %s", to.policyRef(policyKind))
		}
		return err
	})
}

// probe returns an object that the policy would change. It is only ever sent as a dry run.
func (to redirection) probe() *manifest.Object {
	o := manifest.Ref{APIVersion: admissionVersion, Kind: "ValidatingWebhookConfiguration", Name: to.name()}.Empty()
	o.Set([]map[string]any{{
		"name": "probe.tilt-prepare.invalid", "admissionReviewVersions": []string{"v1"}, "sideEffects": "None",
		"clientConfig": manifest.ClientConfig{Service: to.probeService()},
	}}, "webhooks")
	return o
}

// probeService names a Service that does not exist, and that the policy redirects along with the controller's own.
func (to redirection) probeService() *manifest.ServiceReference {
	return &manifest.ServiceReference{Namespace: deploy.RecordNamespace, Name: to.name()}
}
