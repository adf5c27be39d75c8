package pod

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestWhereAnImageGoes(t *testing.T) {
	const node = "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {nodeInfo: {architecture: s390x}}}\n---\n"
	const announcement = "{apiVersion: v1, kind: ConfigMap, " +
		"metadata: {name: local-registry-hosting, namespace: kube-public}}"
	// The engine has no kind cluster, so a load ends once it has looked for the nodes.
	const loaded = "io.x-k8s.kind.cluster"
	for _, test := range []struct{ engine, image, objects, want string }{
		{"podman", "localhost:5000/a:1", "", "push --format=docker --tls-verify=false localhost:5000/a:1"},
		{"podman", "127.0.0.1:5000/a:1", "", "--tls-verify=false"},
		{"podman", "localhost.example.com/a:1", "", "--tls-verify=true"},
		{"podman", "localhost/a:1", "", loaded},
		{"docker", "localhost/a:1", "", loaded},
		{"docker", "example.com/a:1", "", loaded},
		{"docker", "localhost:5000/a:1", announcement, "push localhost:5000/a:1"},
	} {
		server := fakeapi.Start(t)
		server.Create(node + test.objects)
		calls := filepath.Join(t.TempDir(), "calls")
		fixture.Program(t, test.engine, `echo "$*" >>`+calls)
		r := testRunner(t)
		r.Image, r.Plan.Cluster.BuildEngine = test.image, test.engine
		r.Connect = func() (*kube.Client, error) {
			client := server.Client()
			client.Product = clusterid.ProductKIND
			return client, nil
		}
		if err := r.BuildImage(context.Background()); test.want == loaded {
			fixture.Fails(t, err, "has no kind cluster")
		} else {
			fixture.Check(t, err)
		}
		fixture.Contains(t, fixture.Read(t, calls), "build --tag="+test.image+" --platform=linux/s390x", test.want)
	}
}
