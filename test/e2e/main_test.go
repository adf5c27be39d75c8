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

// compileWhatTestsShare builds Kubernetes into the user's cache, and the examples and Cluster API into Go's.
func compileWhatTestsShare(ctx context.Context) error {
	if _, err := embedded.Build(ctx, os.Stdout); err != nil {
		return err
	}
	build := command.New("go", "build", "./...")
	build.Dir = filepath.Join(harness.Checkout(), "examples")
	if err := build.Stream(ctx, os.Stdout); err != nil {
		return err
	}
	return compileInfrastructureLoop(ctx)
}

// compileInfrastructureLoop builds the example of an infrastructure provider with its Cluster API. Many tests start that
// loop at once, and builds in different folders do not take turns.
func compileInfrastructureLoop(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(harness.Checkout(), "examples", "infrastructure-folder"))); err != nil {
		return err
	}

	const script = `echo 'management_cluster: embedded' >tilt-settings.yaml
"$0" download
for name in folder core kubeadm-control-plane; do "$0" build $name; done`
	build := command.New("sh", "-ec", script, harness.Binary())
	build.Dir, build.Env = dir, []string{"XDG_STATE_HOME=" + filepath.Join(dir, "state")}
	return build.Stream(ctx, os.Stdout)
}
