package endpoint

import (
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestABinaryIsAskedForItsFlagsUntilItHasAnswered(t *testing.T) {
	// The first run is killed, as one that takes too long is.
	dir := workdir.Dir(t.TempDir())
	fixture.Write(t, dir.HostBinary("a"), "#!/bin/sh\n[ -e asked ] || { echo >asked; kill -9 $$; }\necho >>asked; echo '  -health-addr'")
	fixture.Check(t, os.Chmod(dir.HostBinary("a"), 0o755))

	for _, want := range []supervisor.Flags{nil, {"health-addr"}, {"health-addr"}} {
		help, err := ReadHelp(t.Context(), dir, &plan.Provider{Manifests: plan.Manifests{Name: "a"}})
		fixture.Check(t, err)
		fixture.Equal(t, help.Flags, want)
	}
	fixture.Equal(t, fixture.Read(t, dir.State("a", "home", "asked")), "\n\n")
}
