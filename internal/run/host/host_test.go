package host

import (
	"context"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestExpandAsTheKubeletDoes(t *testing.T) {
	for text, want := range map[string]string{"$(A)-$(A)": "a-a", "$(B)": "$(B)", "$$(A)": "$(A)", "$$$(A)": "$a", "$(A": "$(A", "$A$": "$A$", "$$": "$"} {
		fixture.Equal(t, expand(text, map[string]string{"A": "a"}), want)
	}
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
		got, err := fromKind(context.Background(), engine.Engine(test.engine), test.goos)
		fixture.Check(t, err)
		fixture.Equal(t, got, test.want)
	}
}
