package endpoint

import (
	"context"
	"runtime"
	"testing"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestRootlessDockerNeedsAHostAddress(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere Docker runs in a virtual machine")
	}
	fixture.Program(t, "docker",
		`case "$*" in *SecurityOptions*) echo "Fedora [name=seccomp name=rootless]";; *) echo 172.18.0.1;; esac`)
	client := &kube.Client{Context: &kube.Context{Product: clusterid.ProductKIND}, Log: t.Output()}
	_, err := Address(context.Background(), client, plan.Cluster{BuildEngine: "docker"})
	fixture.Fails(t, err, "without root", "host_address")

	address, err := Address(context.Background(), client, plan.Cluster{BuildEngine: "docker", HostAddress: "192.0.2.7"})
	fixture.Check(t, err)
	fixture.Equal(t, address, "192.0.2.7")
}

func TestAddressFromKind(t *testing.T) {
	for _, test := range []struct{ engine, goos, info, want string }{
		{"docker", "linux", "Ubuntu 24.04", "172.18.0.1"},
		{"docker", "linux", "Docker Desktop", "host.docker.internal"},
		{"docker", "darwin", "OrbStack", "host.docker.internal"},
		{"podman", "linux", "false", "172.18.0.1"},
		{"podman", "linux", "true", "host.containers.internal"},
	} {
		fixture.Program(t, test.engine, `if [ "$1" = info ]; then echo `+test.info+`; else echo "fc00::1 172.18.0.1"; fi`)
		got, err := fromKind(context.Background(), command.Engine(test.engine), test.goos)
		fixture.Check(t, err)
		fixture.Equal(t, got, test.want)
	}
}
