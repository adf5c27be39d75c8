package kind

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func load(t *testing.T, text string) *settings.Settings {
	fixture.OwnState(t)
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "config"))
	s, err := settings.LoadDir(fixture.Dir(t, "-- tilt-settings.yaml --\nbuild_engine: docker\nkind_cluster_name: mine\n"+text))
	fixture.Check(t, err)
	return s
}

func configOf(t *testing.T, s *settings.Settings) *v1alpha4.Cluster {
	config, err := Config(s, io.Discard)
	fixture.Check(t, err)
	return config
}

func TestKindReadsThePortsAndTheSocket(t *testing.T) {
	t.Setenv("DOCKER_HOST", "")
	s := load(t, "kind:\n  registry_port: 5000\n  extra_port_mappings: [{containerPort: 443, hostPort: 8443, protocol: tcp}]\n  extra_mounts: [{hostPath: data, containerPath: /data, readOnly: true}]")
	printed, err := sigsyaml.Marshal(configOf(t, s))
	fixture.Check(t, err)
	var config v1alpha4.Cluster
	decoder := yaml.NewDecoder(bytes.NewReader(printed))
	decoder.KnownFields(true)
	fixture.Check(t, decoder.Decode(&config))
	fixture.Equal(t, config.Name, "mine")
	fixture.Contains(t, config.Nodes[0].Image, ":v1.36.", "@sha256:")
	fixture.Equal(t, config.Nodes[0].ExtraPortMappings, []v1alpha4.PortMapping{{ContainerPort: 443, HostPort: 8443, Protocol: "TCP"}})
	fixture.Equal(t, config.Nodes[0].ExtraMounts, []v1alpha4.Mount{
		{HostPath: filepath.Join(s.Dir, "data"), ContainerPath: "/data", Readonly: true},
		{HostPath: "/var/run/docker.sock", ContainerPath: "/var/run/docker.sock"},
	})
}

func heldPort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestTakenPortsAreNamedBeforeAnythingIsCreated(t *testing.T) {
	byTest, byContainer := heldPort(t), heldPort(t)
	calls := filepath.Join(t.TempDir(), "calls")
	fixture.Program(t, "docker", fmt.Sprintf(`echo "$1" >>%s; case "$*" in *Ports*) echo "old-control-plane 0.0.0.0:%d->443/tcp";; esac`, calls, byContainer))
	s := load(t, fmt.Sprintf("kind:\n  extra_port_mappings:\n  - {containerPort: 80, hostPort: %d}\n  - {containerPort: 443, hostPort: %d}", byTest, byContainer))
	fixture.Fails(t, New(s, io.Discard).Up(context.Background()),
		fmt.Sprintf("tilt-settings.yaml:5: port %d is taken by kind.test", byTest),
		fmt.Sprintf("tilt-settings.yaml:6: port %d is taken by the container old-control-plane", byContainer))
	fixture.Equal(t, fixture.Read(t, calls), "ps\nps\nps\n")
}
