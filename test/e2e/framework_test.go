//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

var inMemoryProviders = []string{"kubeadm-bootstrap", "kubeadm-control-plane", "docker"}

func TestTheFrameworksQuickStartRunsUnderExec(t *testing.T) {
	suite := harness.QuickStartSuite(t)
	p := harness.NewClone(t)
	settings := "management_cluster: embedded\nenable_providers: [" + strings.Join(inMemoryProviders, ", ") + "]\n" +
		"kustomize_substitutions: {CLOUD_TOKEN: hunter2-token}\n"
	p.Write("tilt-settings.yaml", settings)
	command := []string{"tilt-prepare", "exec", "--artifacts=out", "--", suite, "-ginkgo.no-color", "-e2e.artifacts-folder=" + p.Path("out")}
	artifact := func(pattern string) string {
		t.Helper()
		paths, _ := filepath.Glob(p.Path("out/tilt-prepare/" + pattern))
		fixture.Equal(t, len(paths), 1)
		return fixture.Read(t, paths[0])
	}

	t.Log("It passes on a loop that exec starts, and leaves each controller's log")
	fixture.Contains(t, p.Exits(0, command...), "1 Passed")
	for _, name := range append(inMemoryProviders, "core") {
		fixture.Contains(t, artifact("controller-"+name+".log"), "Cluster=quick-start-")
	}
	fixture.Contains(t, artifact("check.txt"), "the requests of", "No fault was found.\n")
	reports, _ := filepath.Glob(p.Path("out/tilt-prepare/why-*"))
	fixture.Equal(t, reports, nil)
	hasNoProcess(p)

	t.Log("With a controller that looks the other way it fails, and why tells of the Cluster that the test has deleted")
	p.Write("tilt-settings.yaml", settings+"extra_args: {kubeadm-bootstrap: [--namespace=elsewhere]}\n")
	fixture.Contains(t, p.Exits(1, append(command, "-e2e.patience=75s")...), "1 Failed")
	fixture.Contains(t, artifact("why-*_quick-start-??????.txt"), "Cause: KubeadmConfig quick-start-", "no controller has written its status")
	fixture.Lacks(t, artifact("controller-kubeadm-bootstrap.log"), "Cluster=quick-start-")

	t.Log("No artifact has a secret, not even the framework's copy of its configuration")
	fixture.Check(t, filepath.WalkDir(p.Path("out"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fixture.Lacks(t, fixture.Read(t, path), "hunter2")
		}
		return err
	}))
}
