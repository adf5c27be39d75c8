//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestMain(m *testing.M) {
	harness.Suite{
		Setup: compileWhatTestsShare,
		// Each of these runs Cluster API's own controllers.
		Heavy: []string{
			"TestTheMistakesOfARunningProviderAreNamed",
			"TestUpFromACloneToABreakpointAndACluster",
			"TestTheFrameworksQuickStartRunsUnderExec",
			"TestWhyAClusterIsStuck",
			"TestTheCoreCallsExtensionsOnTheHost",
			"TestClusterctlByProviderType",
			"TestWhatAClusterResourceSetNamesSurvivesItsTemplate",
		},
	}.Main(m)
}

// compileWhatTestsShare builds Kubernetes into the user's cache, and controller-runtime into Go's.
func compileWhatTestsShare(ctx context.Context) error {
	if _, err := embedded.Build(ctx, os.Stdout); err != nil {
		return err
	}
	build := command.New("go", "build", "./...")
	build.Dir = filepath.Join(harness.Checkout(), "examples")
	return build.Stream(ctx, os.Stdout)
}
