//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestAFirstStartBuildsAProviderOnce(t *testing.T) {
	t.Run("up", func(t *testing.T) {
		p := tinyClone(t, "repo")
		p.Env = append(p.Env, "DOCKER_HOST=unix://"+p.Path("../no-docker"))
		said := p.Run("tilt-prepare", "up", "--detach")
		fixture.Contains(t, said, "This start will first:\n", "  compile other-a,")
		p.Settles("ready")
		fixture.Lacks(t, fixture.Read(t, regexp.MustCompile(`Its log is (.*)`).FindStringSubmatch(said)[1]), "Docker")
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
