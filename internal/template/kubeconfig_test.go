package template

import (
	"context"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAClusterInContainersIsReachedThroughItsPublishedPort(t *testing.T) {
	fixture.Program(t, "docker", `[ "$*" = "port local-lb 6443/tcp" ] && printf '0.0.0.0:32768\n[::]:32768\n'`)
	const kubeconfig = "clusters: [{name: a, cluster: {server: 'https://172.18.0.3:6443'}}]"
	got, err := reachable(context.Background(), []byte(kubeconfig), "docker", "local")
	fixture.Check(t, err)
	fixture.Contains(t, string(got), "server: https://127.0.0.1:32768", "tls-server-name: 172.18.0.3")

	got, err = reachable(context.Background(), []byte(kubeconfig), "docker", "in-a-cloud")
	fixture.Check(t, err)
	fixture.Contains(t, string(got), "server: https://172.18.0.3:6443")
}
