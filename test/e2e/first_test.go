//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestAFirstStartBuildsAProviderOnce(t *testing.T) {
	t.Run("up", func(t *testing.T) {
		p := tinyClone(t, "repo")
		fixture.Contains(t, p.Run("tilt-prepare", "up", "--detach"), "This start will first:\n  compile other-a,")
		p.Settles("ready")
		fixture.Equal(t, strings.Count(p.Attach().Logs(tinyBinary), "Built other-a"), 1)

		p.Run("tilt-prepare", "stop")
		fixture.Lacks(t, p.Run("tilt-prepare", "up", "--detach"), "This start will")
	})

	t.Run("tilt up", func(t *testing.T) {
		p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+"run: host", "other-a"))
		p.StartCluster()
		tilt := p.Up()
		tilt.AwaitGreen()
		p.Settles("ready")
		fixture.Equal(t, strings.Count(tilt.Logs(tinyBinary), "Built other-a"), 1)
	})
}
