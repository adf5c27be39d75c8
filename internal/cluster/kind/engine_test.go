package kind

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func TestPodmansSocketIsMountedOnlyIfNeededAndThere(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the socket is in podman's virtual machine")
	}
	fixture.OwnState(t)
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "config"))
	calls := fixture.Engine(t, "podman", "")
	socket := filepath.Join(t.TempDir(), "podman.sock")
	t.Setenv("DOCKER_HOST", "unix://"+socket)
	withPodman := func(text string) *settings.Settings {
		s, err := settings.LoadDir(fixture.Dir(t, "-- tilt-settings.yaml --\nbuild_engine: podman\n"+text))
		fixture.Check(t, err)
		return s
	}
	for _, text := range []string{"enable_providers: [a]", "-- tilt-provider.yaml --", "kind: {docker_socket: false}"} {
		fixture.Equal(t, configOf(t, withPodman(text)).Nodes[0].ExtraMounts, nil)
		fixture.Check(t, New(withPodman(text), io.Discard).checkSocket(configOf(t, withPodman(text))))
	}
	for _, text := range []string{"", "enable_providers: [docker]", "enable_providers: []\nkind: {docker_socket: true}"} {
		fixture.Equal(t, configOf(t, withPodman(text)).Nodes[0].ExtraMounts[0].HostPath, socket)
		fixture.Fails(t, New(withPodman(text), io.Discard).Up(context.Background()), socket, "enable --now podman.socket")
	}
	fixture.Lacks(t, calls(), "pull", "run")
	fixture.Write(t, socket, "")
	s := withPodman("enable_providers: [docker]")
	fixture.Check(t, New(s, io.Discard).checkSocket(configOf(t, s)))
}

func TestTheRegistryFollowsItsPort(t *testing.T) {
	const remove, run = "rm --force --volumes mine-registry", "--publish=127.0.0.1:1:5000 docker.io/library/registry:2"
	for state, test := range map[string]struct{ want, unwanted []string }{
		"":        {[]string{run}, []string{remove}},
		"true 1":  {nil, []string{remove, run, "start"}},
		"false 1": {[]string{"start mine-registry"}, []string{remove, run}},
		"true 2":  {[]string{remove, run}, nil},
		"false 2": {[]string{remove, run}, nil},
	} {
		calls := fixture.Engine(t, "docker", "*inspect*) echo "+state+";;")
		fixture.Check(t, New(load(t, "kind: {registry_port: 1}"), io.Discard).startRegistry(context.Background()))
		fixture.Contains(t, calls(), test.want...)
		fixture.Lacks(t, calls(), test.unwanted...)
	}

	calls := fixture.Engine(t, "docker", "*inspect*) echo true 2;;")
	taken := load(t, fmt.Sprintf("kind: {registry_port: %d}", heldPort(t)))
	fixture.Fails(t, New(taken, io.Discard).startRegistry(context.Background()), "is taken by")
	fixture.Lacks(t, calls(), remove)
}

func TestDownRemovesTheRegistryOfAClusterThatHasGone(t *testing.T) {
	calls := fixture.Engine(t, "docker", "*inspect*) echo true 5000;;")
	fixture.Check(t, New(load(t, ""), io.Discard).Down(context.Background(), false))
	fixture.Contains(t, calls(), "rm --force --volumes mine-registry")

	calls = fixture.Engine(t, "docker", "*inspect*) exit 1;;")
	fixture.Check(t, New(load(t, ""), io.Discard).Down(context.Background(), false))
	fixture.Lacks(t, calls(), "rm --force")
}

func TestANodeThatWasCreatedWithoutARegistryLearnsOfOne(t *testing.T) {
	const table, setting = `[plugins."io.containerd.grpc.v1.cri".registry]`, `  config_path = "/etc/containerd/certs.d"`
	for config, want := range map[string]struct{ written, failure string }{
		"version = 2\n":                          {written: "version = 2\n\n" + table + "\n" + setting + "\n"},
		"version = 2\n" + table + "\n":           {written: "version = 2\n" + table + "\n" + setting + "\n"},
		"version = 2\n" + table + "\n" + setting: {},
		"version = 3\n":                          {},
		"version = 2\n[a.registry.mirrors.b]":    {failure: "remove those from kind's containerdConfigPatches"},
	} {
		path := t.TempDir() + "/config.toml"
		fixture.Write(t, path, config)
		calls := fixture.Engine(t, "docker", fmt.Sprintf(`ps*) echo mine-control-plane;;
*io.x-k8s.kind.role*) echo control-plane;;
*"cat /etc/containerd/config.toml") cat %[1]q;;
*"/dev/stdin /etc/containerd/config.toml") cat >%[1]q;;`, path))
		c := New(load(t, "kind: {registry_port: 1}"), io.Discard)
		nodes, err := c.kind.ListInternalNodes("mine")
		fixture.Check(t, err)

		if err := c.teachRegistry(nodes[0]); want.failure != "" {
			fixture.Fails(t, err, want.failure)
		} else {
			fixture.Check(t, err)
		}
		fixture.Contains(t, calls(), "certs.d/localhost:1/hosts.toml")
		fixture.Equal(t, fixture.Read(t, path), cmp.Or(want.written, config))
		fixture.Equal(t, strings.Contains(calls(), "systemctl restart containerd"), want.written != "")
	}
}
