//go:build pod

package pod

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestExerciseRestartsAControllerInItsPod(t *testing.T) {
	t.Parallel()
	p := harness.New(t, onlyIPAM).WithExamples()
	p.Write("pool.yaml", harness.Pool("exercised", "cidr: 10.0.0.0/24"))
	startNode(p, "podman")
	tilt := p.Up()
	tilt.AwaitGreen()
	p.Settles("ready")
	starts := func() int { return strings.Count(p.Run("tilt-prepare", "logs"), "Starting workers") }
	before := starts()

	output := strings.Join(strings.Fields(p.Run("tilt-prepare", "exercise", "--file=pool.yaml")), " ")
	fixture.Contains(t, output, "restart passed", "retry passed", "1 write refused", "move skipped - there is no Cluster", "No fault was found")
	fixture.Equal(t, starts(), before+1)
}
