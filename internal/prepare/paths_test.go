package prepare

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestTheWebhookPathsThatAControllerMustServe(t *testing.T) {
	const generated, mistyped = "/validate-a-example-com-v1-policy", "/validate-a-example-com-v2-policy"
	objects := `{apiVersion: v1, kind: Service, metadata: {name: own, namespace: a-system}, spec: {selector: {app: a}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks:
`
	for _, target := range []string{"own, path: " + generated, "own, path: " + mistyped, "other, path: /elsewhere"} {
		objects += "- {clientConfig: {service: {namespace: a-system, name: " + target + "}}, " +
			"rules: [{apiGroups: [a.example.com], apiVersions: [v1], resources: [policies]}]}\n"
	}
	objects += fixture.CRD("Policy", "a.example.com", "v1") +
		"  conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: a-system, name: own, path: /never-called}}}}\n"

	for settings, want := range map[string][]string{
		"": {generated, mistyped},
		"extra_args: {a: [--feature-gates=Policy=false]}": {mistyped},
	} {
		p := prepared(t, one(t, settings, more("a", objects)))
		fixture.Equal(t, p.Provider("a").Controller.WebhookPaths, want)
		fixture.Contains(t, fixture.Read(t, p.Provider("a").Files[0]), "--webhook-port=9443", "--webhook-paths="+want[0])
	}
}

func TestTheKustomizationAboveTheDefaultOneIsTakenIfItIncludesThat(t *testing.T) {
	const extra = "-- a/config/extra.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}\n"
	dir := one(t, "", extra)
	fixture.Equal(t, prepared(t, dir).Provider("a").Objects, 2)

	for text, want := range map[string]int{
		"resources: [default, extra.yaml]":               3,
		"{bases: [./default/], resources: [extra.yaml]}": 3,
		"resources: [extra.yaml]":                        2,
	} {
		fixture.Write(t, dir+"/a/config/kustomization.yaml", text)
		fixture.Equal(t, prepared(t, dir).Provider("a").Objects, want)
	}
}
