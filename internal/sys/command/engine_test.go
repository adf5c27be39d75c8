package command

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestChoose(t *testing.T) {
	for name, test := range map[string]struct {
		configured, variable, docker string
		podman                       bool
		want                         Engine
	}{
		"neither":          {want: "docker"},
		"only podman":      {podman: true, want: "podman"},
		"both":             {docker: "echo Docker version 28.2.2", podman: true, want: "docker"},
		"podman's wrapper": {docker: `echo Emulating Docker >&2; exec podman "$@"`, podman: true, want: "podman"},
		"podman's socket":  {docker: `[ $1 = version ] && echo " Podman Engine:" || echo Docker version 28`, podman: true, want: "podman"},
		"kind's variable":  {variable: "podman", docker: "echo Docker version 28.2.2", podman: true, want: "podman"},
		"the settings":     {configured: "docker", variable: "podman", podman: true, want: "docker"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", t.TempDir())
			t.Setenv(KindProviderVariable, test.variable)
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
