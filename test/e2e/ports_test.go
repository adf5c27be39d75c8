//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// converting returns a tiny provider with a conversion webhook for the kind of its name, on port 9443 of its pod.
func converting(name, kind string) string {
	return tiny(name) + "-- " + name + "/config/default/more.yaml --\n" + fixture.CRD(kind, "example.com", "v1") +
		strings.ReplaceAll(`  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: hooks, namespace: NAME-system, path: /convert}}
---
{apiVersion: v1, kind: Service, metadata: {name: hooks, namespace: NAME-system}, spec: {selector: {app: NAME}, ports: [{port: 443, targetPort: 9443}]}}
`, "NAME", name)
}

func checkConverts(p *harness.Project, kind string) {
	p.T.Helper()
	fixture.Check(p.T, p.Apply("{apiVersion: example.com/v1, kind: "+kind+", metadata: {name: one}}"))
	fixture.Equal(p.T, p.Get(strings.ToLower(kind)+"s.v2.example.com one", "{.convertedTo}"), "example.com/v2")
}

func TestWebhookPortsOnTheHost(t *testing.T) {
	own, odd := harness.FreePort(), harness.FreePort()
	p := harness.New(t, converting("other-a", "A"), converting("other-b", "B"), converting("other-c", "C"), converting("other-d", "D"),
		fixture.Settings(harness.AllowLoopback+fmt.Sprintf("run: host\nextra_args: {other-d: --webhook-port=%d}", own),
			"other-a", "other-b", "other-c", "other-d"))
	const flag = `flag.Int("webhook-port", 9443, "")`
	p.Replace("other-a/main.go", flag, "new(int); *port = 9443")
	p.Replace("other-b/main.go", flag, "new(int); *port = 9443")
	p.Replace("other-c/main.go", "flag.Parse()", fmt.Sprintf("flag.Parse(); *port = %d", odd))
	source := fixture.Read(t, p.Path("other-a/main.go"))
	p.StartCluster()
	tilt := p.Up()
	tilt.AwaitGreen()

	t.Log("Two providers with the literal 9443 run together, and their source is as it was")
	checkConverts(p, "A")
	checkConverts(p, "B")
	fixture.Contains(t, tilt.String(), "In this build, 9443 at "+p.Path("other-a/main.go"))
	fixture.Equal(t, fixture.Read(t, p.Path("other-a/main.go")), source)

	t.Log("A port is found where a flag is ignored, and the user's flag wins")
	checkConverts(p, "C")
	fixture.Contains(t, tilt.String(), fmt.Sprintf("other-c has its webhook port on %d", odd))
	checkConverts(p, "D")
	fixture.Contains(t, p.Get("crd ds.example.com", "{.spec.conversion}"), fmt.Sprintf("127.0.0.1:%d/", own))

	t.Log("A wait says what it waits for")
	tilt.Expect("Waiting for other-d: its webhook server does not answer", func() { p.Replace("other-d/main.go", `*certs != ""`, "false") })
}

func TestControllerRuntimesDefaultPortIsMoved(t *testing.T) {
	p := harness.New(t, harness.ExampleSettings(0, harness.AllowLoopback+"run: host")).WithExamples()
	p.Replace("examples/ipam-example/main.go", "webhook.NewServer(webhooks)", "webhook.NewServer(webhook.Options{})")
	p.Replace("examples/ipam-example/tilt-provider.yaml", "  generate:", "  x-generate:")
	p.StartCluster()
	p.Run("tilt-prepare", "apply", "--inventory-crd")
	fixture.Contains(t, p.Run("tilt-prepare", "build", "ipam-example"), "default webhook port is 2")
	p.Start("tilt-prepare", "run", "ipam-example").Await("ipam-example is ready")
	fixture.Fails(t, p.Apply(harness.Pool("bad", "cidr: nonsense")), "is not a network")
	fixture.Lacks(t, p.Get("validatingwebhookconfiguration ipam-example", "{.webhooks}"), ":9443")
}
