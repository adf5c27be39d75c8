package template

import (
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestAClusterInContainersIsReachedThroughItsPublishedPort(t *testing.T) {
	fixture.Program(t, "docker", `[ "$*" = "port local-lb 6443/tcp" ] && printf '0.0.0.0:32768\n[::]:32768\n'`)
	client, p := fakeapi.Start(t).Client(), &plan.Plan{Cluster: plan.Cluster{BuildEngine: "docker"}}
	for name, want := range map[string][]string{
		"local": {"https://127.0.0.1:32768", "172.18.0.3"}, "in-a-cloud": {"https://172.18.0.3:6443", ""},
	} {
		cluster := &clientcmdapi.Cluster{Server: "https://172.18.0.3:6443"}
		fixture.Check(t, makeReachable(t.Context(), client, p, name, cluster))
		fixture.Equal(t, []string{cluster.Server, cluster.TLSServerName}, want)
	}
}
