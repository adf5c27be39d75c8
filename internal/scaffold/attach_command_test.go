package scaffold

import (
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func TestTheCommandNamesADelveThatIsThere(t *testing.T) {
	commandOn := func(system string, run provider.RunMode) string {
		a := &plan.Provider{Manifests: plan.Manifests{Name: "a"}, Build: &plan.Build{Run: run}, Debug: plan.Debug{Port: 30001}}
		return AttachCommand(t.Context(), &plan.Plan{Dir: "/my repo"}, a, build.Platform{OS: system})
	}
	t.Setenv("PATH", os.DevNull)
	fixture.Program(t, "go", "echo go1.26.8")
	const ours = "'/my repo/.tiltbuild/state/a/dlv' connect 127.0.0.1:30001"

	fixture.Equal(t, commandOn("darwin", provider.RunHost), ours)
	fixture.Contains(t, commandOn("linux", provider.RunPod), "'/my repo/.tiltbuild/", "/dlv' connect")
	fixture.Contains(t, commandOn("darwin", provider.RunPod), "go run github.com/go-delve/delve/cmd/dlv@v1.26 connect")

	fixture.Program(t, "dlv", "echo Version: 1.26.0; echo Build Details: go1.24.3")
	fixture.Equal(t, commandOn("linux", provider.RunHost), ours)
	fixture.Program(t, "dlv", "echo Version: 1.26.0; echo Build Details: go1.25.5")
	fixture.Equal(t, commandOn("linux", provider.RunHost), "dlv connect 127.0.0.1:30001")
}
