//go:build kind

// Package kind runs the dev loop in pods. It needs docker or podman.
package kind

import (
	"fmt"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// This needs an engine that can pull cert-manager, and cores to compile controller-runtime.
func TestTheExamples(t *testing.T) {
	port := harness.FreePort()
	p := harness.New(t, harness.ExampleSettings(port, fmt.Sprintf("kind_cluster_name: tilt-prepare-e2e\nkind: {registry_port: %d}", harness.FreePort()))).WithExamples()
	t.Cleanup(func() { p.Run("tilt-prepare", "cluster", "down", "--force") })
	p.Run("tilt-prepare", "cluster", "up")
	node := p.Get("nodes", "{.items[0].metadata.uid}")
	fixture.Contains(t, p.Run("tilt-prepare", "cluster", "up"), "exists")
	fixture.Equal(t, p.Get("nodes", "{.items[0].metadata.uid}"), node)

	tilt := p.Up()
	tilt.AwaitGreen()
	pods := func() string { return p.Get("pods --namespace=ipam-example-system", "{.items[*].metadata.uid}") }
	before := pods()
	p.DevLoop(tilt, port)
	fixture.Equal(t, pods(), before)
	p.DownKeepsObjects(tilt)

	t.Log("From kind, webhooks reach a controller on the host")
	p.Replace("tilt-settings.yaml", "kind:", "run: host\nkind:")
	p.Up().AwaitGreen()
	fixture.Fails(t, p.Apply(harness.Pool("bad", "cidr: nonsense")), "is not a network")
}
