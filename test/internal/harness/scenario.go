package harness

import (
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// The example's files that tests edit.
const (
	NetworkFile    = "examples/ipam-example/internal/network/network.go"
	ReconcilerFile = "examples/ipam-example/internal/pool/reconciler.go"
)

// ExampleSettings returns settings for the examples, with a debug port for ipam-example.
func ExampleSettings(debugPort int, more string) string {
	return fmt.Sprintf(`-- tilt-settings.yaml --
provider_repos: [examples/ipam-example, examples/other-greeter]
enable_providers: [ipam-example, other-greeter]
enable_core_provider: false
debug: {ipam-example: {port: %d}}
%s
`, debugPort, more)
}

// Pool returns an AddressPool.
func Pool(name, spec string) string {
	return fmt.Sprintf("{apiVersion: ipam.example.com/v1alpha1, kind: AddressPool, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// AwaitGateway creates a pool, and waits for the controller to give it a gateway.
func (p *Project) AwaitGateway(name, cidr, gateway string) {
	p.T.Helper()
	fixture.Check(p.T, p.Apply(Pool(name, "cidr: "+cidr)))
	p.Await("addresspool "+name, "{.status.gateway}", gateway)
}

// BreakInReconcile stops the example's controller in the reconcile of a new pool.
func (p *Project) BreakInReconcile(port int, pool, cidr string) *Debugger {
	p.T.Helper()
	return BreakAt(p.T, port, p.Path(ReconcilerFile), "pool.Status.Gateway = gateway", func() {
		fixture.Check(p.T, p.Apply(Pool(pool, "cidr: "+cidr)))
	})
}

// DevLoop is a maintainer's first hour, the same for pods and for the host. It leaves Tilt green, and the gateway
// at a network's fourth address.
func (p *Project) DevLoop(tilt *Tilt, debugPort int) {
	t := p.T
	t.Helper()
	t.Log("Tilt turns green, and the webhook answers at that moment")
	fixture.Eventually(t, "Tilt is green", tilt.IsGreen)
	fixture.Fails(t, p.Apply(Pool("bad", "cidr: nonsense")), "is not a network")
	p.AwaitGateway("first", "10.0.0.0/24", "10.0.0.1")
	fixture.Check(t, p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: visitor, labels: {example.com/greet: Ada}}}"))
	p.Await("configmap visitor", "{.data.greeting}", "Hello, Ada, from greeter-system")
	tilt.AwaitGreen()

	t.Log("Its log can be read, wherever it runs")
	fixture.Contains(t, p.Run("tilt-prepare", "logs", "ipam-example"), "ipam-example I Starting workers  controller=addresspool")

	t.Log("A breakpoint hits")
	debugger := p.BreakInReconcile(debugPort, "second", "10.2.0.0/24")
	fixture.Equal(t, debugger.Read("gateway"), "10.2.0.1")
	debugger.Leave()
	p.Await("addresspool second", "{.status.gateway}", "10.2.0.1")

	t.Log("A compile error leaves the controller running")
	p.Replace(NetworkFile, ".Next()", ".Next().Nxet()")
	tilt.AwaitRed("ipam-example_binary")
	p.AwaitGateway("third", "10.3.0.0/24", "10.3.0.1")

	t.Log("An edit to an imported package changes what it does")
	p.Replace(NetworkFile, "Nxet", "Next")
	for i, pool := range []string{"first", "second", "third"} {
		p.Await("addresspool "+pool, "{.status.gateway}", []string{"10.0.0.2", "10.2.0.2", "10.3.0.2"}[i])
	}
	tilt.AwaitGreen()

	t.Log("A breakpoint hits after the reload")
	debugger = p.BreakInReconcile(debugPort, "fourth", "10.4.0.0/24")
	fixture.Equal(t, debugger.Read("gateway"), "10.4.0.2")
	fixture.Equal(t, debugger.ReadIn("reconcileHandler", "len(reconcileID)"), "36")
	debugger.Continue()
	p.Await("addresspool fourth", "{.status.gateway}", "10.4.0.2")

	t.Log("After a save, that breakpoint hits in the new code on the same connection")
	p.Replace(NetworkFile, ".Next().Next()", ".Next().Next().Next()")
	debugger.AwaitBreakpoint()
	fixture.Equal(t, debugger.Read("gateway[4:]"), ".0.3")
	tilt.AwaitGreen()

	t.Log("So it does after a save at the breakpoint")
	tilt.Expect("The debugger stays attached", func() { p.Replace(NetworkFile, ".Next()", ".Next().Next()") })
	debugger.Continue()
	debugger.AwaitBreakpoint()
	fixture.Equal(t, debugger.Read("gateway[4:]"), ".0.4")
	debugger.Leave()
	p.Await("addresspool fourth", "{.status.gateway}", "10.4.0.4")
	tilt.AwaitGreen()
}

// DownKeepsObjects ends DevLoop.
func (p *Project) DownKeepsObjects(tilt *Tilt) {
	t := p.T
	t.Helper()
	t.Log("tilt down takes the workloads and webhooks, and leaves the user's objects")
	tilt.Stop()
	p.Run("tilt", "down")
	fixture.Equal(t, p.Exists("deployment ipam-example --namespace=ipam-example-system"), false)
	fixture.Equal(t, p.Exists("validatingwebhookconfiguration ipam-example"), false)
	fixture.Equal(t, p.Get("addresspool first", "{.spec.cidr}"), "10.0.0.0/24")
}
