//go:build pod

package pod

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const examplePods = "pods --namespace=ipam-example-system"

func TestDevLoop(t *testing.T) {
	t.Parallel()
	for engine, builder := range map[string]string{"podman": "Building Custom Build", "docker": "Building Dockerfile"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			port := harness.FreePort()
			p := harness.New(t, harness.ExampleSettings(port, "")).WithExamples()
			startNode(p, engine)
			tilt := p.Up()
			fixture.Eventually(t, "Tilt is green", tilt.IsGreen)
			identity := func() string {
				return p.Get(examplePods, "{.items[*].metadata.uid} {.items[*].status.containerStatuses[0].containerID}")
			}
			before := identity()
			p.DevLoop(tilt, port)
			fixture.Equal(t, identity(), before)
			fixture.Contains(t, tilt.String(), builder)

			t.Log("The pod passes the restricted level, is not root, and cannot write to its root")
			level := p.Get("namespace ipam-example-system", `{.metadata.labels.pod-security\.kubernetes\.io/enforce}`)
			fixture.Equal(t, level, "restricted")
			const exec = "kubectl exec deployment/ipam-example --namespace=ipam-example-system -- "
			fixture.Equal(t, p.Run(strings.Fields(exec+"id -u")...), "65532")
			p.Fails(exec+"touch /tmp/file", "Read-only file system")

			p.DownKeepsObjects(tilt)
			p.Await(examplePods, "{.items}", "[]")
		})
	}
}

// onlyIPAM has the settings of a loop that runs the IPAM example alone.
const onlyIPAM = `
-- tilt-settings.yaml --
provider_repos: [examples/ipam-example]
enable_providers: [ipam-example]
enable_core_provider: false
`

func TestLeaderElection(t *testing.T) {
	t.Parallel()
	p := harness.New(t, onlyIPAM).WithExamples()
	const folder = "examples/ipam-example/"
	// A controller that waited for this lease to expire would outlast the test.
	p.Replace(folder+"main.go", `LeaderElectionID: "ipam-example"`,
		`LeaderElectionID: "ipam-example", LeaseDuration: new(time.Hour)`)
	p.Replace(folder+"main.go", `"log"`, `"log"`+"\n"+`"time"`)
	startNode(p, "podman")
	p.Run("kubectl", "create", "namespace", "ipam-example-system")
	fixture.Check(t, p.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: ipam-example, namespace: ipam-example-system}
spec:
  replicas: 0
  selector: {matchLabels: &labels {cluster.x-k8s.io/provider: ipam-example}}
  template: {metadata: {labels: *labels}, spec: {containers: [{name: manager, image: released}]}}`))

	t.Log("Over an installed Deployment that rolls its updates, a save reconciles at once")
	tilt := p.Up()
	tilt.AwaitGreen()
	p.AwaitGateway("first", "10.0.0.0/24", "10.0.0.1")
	p.Replace(harness.NetworkFile, ".Next()", ".Next().Next()")
	p.Await("addresspool first", "{.status.gateway}", "10.0.0.2")
	const lease = "lease ipam-example --namespace=ipam-example-system"
	fixture.Equal(t, p.Exists(lease), false)
	tilt.AwaitGreen()

	t.Log("A new pod starts only when the old one has gone")
	pods := p.Start("kubectl", "get", "pods", "--namespace=ipam-example-system", "--watch", "--output-watch-events",
		`--output=jsonpath={.type}{"\n"}`)
	pods.Await("ADDED")
	p.Replace(folder+"config/default/rbac.yaml", "[get, create, update]", "[get, list, create, update]")
	p.Replace("tilt-settings.yaml", "enable_core", "extra_args: {ipam-example: [--leader-elect=true]}\nenable_core")
	fixture.Eventually(t, "there is a new pod", func() bool { return strings.Count(pods.String(), "ADDED") > 1 })
	changes := strings.Fields(strings.ReplaceAll(pods.String(), "MODIFIED", ""))
	fixture.Equal(t, changes[:3], []string{"ADDED", "DELETED", "ADDED"})

	t.Log("With leader election on, the next process need not wait for the lease")
	fixture.Eventually(t, "the lease is held", func() bool { return p.Get(lease, "{.spec.holderIdentity}") != "" })
	tilt.AwaitGreen()
	holder := p.Get(lease, "{.spec.holderIdentity}")
	p.Replace(harness.NetworkFile, ".Next().Next()", ".Next()")
	p.Await("addresspool first", "{.status.gateway}", "10.0.0.1")
	fixture.Lacks(t, p.Get(lease, "{.spec.holderIdentity}"), holder)
}
