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
			"TestUpFromACloneToACluster",
			"TestTheFrameworksQuickStartRunsUnderExec",
			"TestWhyAClusterIsStuck",
			"TestTheCoreCallsExtensionsOnTheHost",
			"TestUpFromACloneToABreakpoint",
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
	if err := compileLoop(ctx, "examples/infrastructure-folder", "", "folder", "core", "kubeadm-control-plane"); err != nil {
		return err
	}

	// The docker provider is in Cluster API's test module, so the tests that need it use another version.
	settings := "capi_version: " + harness.CAPIVersion + "\nenable_providers: [kubeadm-bootstrap, kubeadm-control-plane, docker]"
	return compileLoop(ctx, "", settings, "core", "kubeadm-control-plane", "docker")
}

// compileLoop builds some providers in a copy of an example, or with "" in an empty folder. Many tests start such a loop at once, and
// builds in different folders do not take turns. Beside other tests, a first build of the core also outlasts a test's patience.
func compileLoop(ctx context.Context, example, settings string, providers ...string) error {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if example != "" {
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(harness.Checkout(), example))); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "tilt-settings.yaml"), []byte("management_cluster: embedded\n"+settings), 0o644); err != nil {
		return err
	}

	const script = `"$0" download; for name; do "$0" build "$name"; done`
	build := command.New(append([]string{"sh", "-ec", script, harness.Binary()}, providers...)...)
	build.Dir, build.Env = dir, []string{"XDG_STATE_HOME=" + filepath.Join(dir, "state")}
	return build.Stream(ctx, os.Stdout)
}
