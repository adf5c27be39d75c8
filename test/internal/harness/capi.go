package harness

import (
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Clusterctl builds clusterctl from the module test/capi, and returns its path.
func Clusterctl(t testing.TB) string {
	t.Helper()
	return buildCAPITool(t, "clusterctl", "build", "sigs.k8s.io/cluster-api/cmd/clusterctl")
}

// QuickStartSuite builds that module's e2e suite, and returns its path.
func QuickStartSuite(t testing.TB) string {
	t.Helper()
	return buildCAPITool(t, "capi.test", "test", "-c")
}

func buildCAPITool(t testing.TB, name, goCommand, argument string) string {
	t.Helper()
	path := filepath.Join(Checkout(), "bin", name)
	build := command.New("go", goCommand, "-ldflags=-s -w", "-o", path, argument)
	build.Dir = filepath.Join(Checkout(), "test", "capi")
	fixture.Check(t, build.Stream(t.Context(), t.Output()))
	return path
}
