package command

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestChoose(t *testing.T) {
	for name, test := range map[string]struct {
		configured, docker string
		podman             bool
		want               Engine
	}{
		"neither":          {want: "docker"},
		"only podman":      {podman: true, want: "podman"},
		"both":             {docker: "echo Docker version 28.2.2", podman: true, want: "docker"},
		"podman's wrapper": {docker: `echo Emulating Docker >&2; exec podman "$@"`, podman: true, want: "podman"},
		"the settings":     {configured: "docker", podman: true, want: "docker"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", t.TempDir())
			if test.docker != "" {
				fixture.Program(t, "docker", test.docker)
			}
			if test.podman {
				fixture.Program(t, "podman", "echo podman version 4.3.1")
			}
			fixture.Equal(t, ChooseEngine(test.configured), test.want)
		})
	}
}
