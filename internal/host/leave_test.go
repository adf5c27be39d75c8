package host

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const releasedWebhooks = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: released
  annotations: {cert-manager.io/inject-ca-from: a-system/serving}
webhooks:
- {name: a.example.com, clientConfig: {caBundle: Y2E=, service: {namespace: a-system, name: a, port: 8443, path: /a}}}
- {name: b.example.com, clientConfig: {caBundle: Y2E=, service: {namespace: b-system, name: b, path: /b}}}
- {name: own.example.com, clientConfig: {url: "https://example.com/own"}}
`

func clientConfigs(o *manifest.Object) (configs []manifest.ClientConfig) {
	for _, webhook := range o.Webhooks() {
		configs = append(configs, webhook.ClientConfig())
	}
	return configs
}

func TestLeavingUndoesOnlyThatProvidersRedirection(t *testing.T) {
	const name = "ValidatingWebhookConfiguration released"
	server, ctx := fakeapi.Start(t), fakeapi.Patience(t)
	client := server.Client()
	server.Create(releasedWebhooks)
	before := server.Get(name)

	a := redirection{provider: "a", services: []string{"a-system/a"}, server: "https://host:1", bundle: "bmV3"}
	b := redirection{provider: "b", services: []string{"b-system/b"}, server: "https://host:2", bundle: "bmV3"}
	for _, to := range []redirection{a, b} {
		policy, err := to.policy(ctx, client)
		fixture.Check(t, err)
		text, err := manifest.Encode(policy)
		fixture.Check(t, err)
		server.Create(string(text))
		fixture.Check(t, to.changeLive(ctx, client))
	}
	fixture.Equal(t, clientConfigs(server.Get(name))[0].URL, "https://host:1/a")

	fixture.Check(t, Leave(ctx, client, "a"))
	fixture.Equal(t, server.Names("MutatingAdmissionPolicy"),
		[]string{"MutatingAdmissionPolicy " + b.name(), "MutatingAdmissionPolicyBinding " + b.name()})
	configs := clientConfigs(server.Get(name))
	fixture.Equal(t, configs[0], clientConfigs(before)[0])
	fixture.Equal(t, configs[1].URL, "https://host:2/b")

	fixture.Check(t, Leave(ctx, client, "b"))
	fixture.Equal(t, server.Names("MutatingAdmissionPolicy"), []string{})
	fixture.Equal(t, clientConfigs(server.Get(name)), clientConfigs(before))
	fixture.Equal(t, server.Get(name).GetAnnotations(), before.GetAnnotations())
}
