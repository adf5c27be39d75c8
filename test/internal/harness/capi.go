package harness

import (
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// CAPITool returns the path of a program that BuildCAPITools makes: clusterctl, or capi.test, which is an e2e suite.
func CAPITool(name string) string { return filepath.Join(Checkout(), "bin", name) }

// BuildCAPITools builds both from the module test/capi.
func BuildCAPITools(t testing.TB) {
	t.Helper()
	for _, args := range [][]string{
		{"go", "build", "-ldflags=-s -w", "-o", CAPITool("clusterctl"), "sigs.k8s.io/cluster-api/cmd/clusterctl"},
		{"go", "test", "-c", "-ldflags=-s -w", "-o", CAPITool("capi.test")},
	} {
		fixture.Check(t, command.Command{Args: args, Dir: filepath.Join(Checkout(), "test", "capi")}.Stream(t.Context(), t.Output()))
	}
}
