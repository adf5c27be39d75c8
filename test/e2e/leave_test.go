//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// widgetWebhook returns a webhook configuration that calls the Service of other-a.
func widgetWebhook(name string) string {
	return `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ` + name + `}
webhooks:
- name: widgets.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}]
  clientConfig: {service: {namespace: other-a-system, name: hooks, path: /validate}}
`
}

func TestWebhooksCallTheirServiceOnceTheHostIsLeft(t *testing.T) {
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+"run: host", "other-a"), `
-- other-a/config/default/more.yaml --
{apiVersion: v1, kind: Service, metadata: {name: hooks, namespace: other-a-system}, spec: {selector: {app: other-a}, ports: [{port: 443, targetPort: 9443}]}}
---`+widgetWebhook("own")+convertedWidgets)
	p.StartCluster()
	p.Run("tilt-prepare", "apply", "--inventory-crd")
	p.Run("tilt-prepare", "build", "other-a")

	target := func(name string) string {
		return p.Get("validatingwebhookconfiguration "+name, "{.webhooks[0].clientConfig['url','service']}")
	}
	const service = `{"name":"hooks","namespace":"other-a-system","path":"/validate","port":443}`
	conversion := func() string {
		return p.Get("crd widgets.example.com", "{.spec.conversion.webhook.clientConfig['url','service']}")
	}
	goOnHost := func() {
		p.Run("tilt-prepare", "apply", "other-a")
		fixture.Contains(t, conversion(), "https://127.0.0.1:")
		fixture.Eventually(t, "the policy redirects what kubectl applies", func() bool {
			fixture.Check(t, p.Apply(widgetWebhook("mine")))
			return strings.HasPrefix(target("mine"), "https://127.0.0.1:")
		})
	}

	t.Log("Taking down restores the user's webhook, and leaves a release that is installed afterwards alone")
	goOnHost()
	p.Run("tilt-prepare", "delete", "other-a")
	fixture.Check(t, p.Apply(widgetWebhook("release")))
	fixture.Equal(t, []string{target("mine"), target("release")}, []string{service, service})
	fixture.Equal(t, p.Get("mutatingadmissionpolicies", "{.items}"), "[]")
	fixture.Contains(t, conversion(), `"name":"hooks"`)

	t.Log("So does a switch to a pod")
	goOnHost()
	p.Replace("tilt-settings.yaml", "run: host", "run: pod")
	p.Run("tilt-prepare", "apply", "other-a", "--image=localhost/other-a:1", "--wait=false")
	fixture.Equal(t, []string{target("own"), target("mine"), target("release")}, []string{service, service, service})
	fixture.Equal(t, p.Get("mutatingadmissionpolicies", "{.items}"), "[]")
}
