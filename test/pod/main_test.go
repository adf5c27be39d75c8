//go:build pod

package pod

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const insideVariable = "TILT_PREPARE_TEST_NAMESPACES"

// isolate is the first process of the new namespaces. It leaves the tests no network but loopback, and keeps podman
// from this machine's cgroups and from its own state. The shell stays, to reap orphans.
const isolate = `ip link set lo up
for dir in /run /dev/shm /var/lib/containers; do mount --mkdir -t tmpfs tmpfs $dir; done
for dir in $(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET); do mount -o remount,bind,ro $dir; done
"$@"; exit`

var (
	nodeProgram = filepath.Join(harness.Checkout(), "bin", "test-node")
	// toolCache is the user's, so that Delve is built once for all tests and runs.
	toolCache = "TILT_PREPARE_CACHE=" + workdir.UserCache()
)

// TestMain runs the tests again in network, mount and PID namespaces of their own, so that nothing outlives them.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		m.Run()
		return
	}
	if err := fetchAndBuild(); err != nil {
		log.Fatal(err)
	}
	args := slices.Concat([]string{
		"env", insideVariable + "=1", "GOPROXY=off", "PATH=" + os.Getenv("PATH") + ":/usr/sbin",
		"unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", isolate, "sh",
	}, os.Args)
	if os.Geteuid() != 0 {
		args = append([]string{"sudo", "--non-interactive", "--preserve-env"}, args...)
	}
	if err := command.New(args...).Stream(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// fetchAndBuild does all that needs the Go module proxy.
func fetchAndBuild() error {
	for _, program := range []string{"tilt", "podman", "busybox"} {
		if _, err := command.New(program, "--help").Output(context.Background()); err != nil {
			return fmt.Errorf("%w\nRun `make tools`, and install podman, busybox-static and iproute2", err)
		}
	}
	project, err := os.MkdirTemp("", "tilt-prepare-delve")
	if err != nil {
		return err
	}
	defer os.RemoveAll(project)
	archive := tiny("other-a") + fixture.Settings("debug: {other-a: {port: 30001}}", "other-a")
	for _, file := range txtar.Parse([]byte(archive)).Files {
		if err := files.Write(filepath.Join(project, file.Name), file.Data, files.Public); err != nil {
			return err
		}
	}
	for _, step := range []command.Command{
		{Args: []string{"go", "build", "-o", nodeProgram}, Dir: filepath.Join(harness.Checkout(), "test", "node")},
		{Args: []string{"go", "mod", "download"}, Dir: filepath.Join(harness.Checkout(), "examples")},
		// A build with a debug port builds Delve.
		{Args: []string{harness.Binary(), "build", "other-a"}, Dir: project,
			Env: []string{toolCache, "KUBECONFIG=" + os.DevNull}},
	} {
		if _, err := step.Output(context.Background()); err != nil {
			return err
		}
	}
	// A first start builds Kubernetes.
	cluster := &embedded.Cluster{Dir: filepath.Join(project, "cluster"), Log: os.Stdout}
	return errors.Join(cluster.Up(context.Background()), cluster.Stop(context.Background()))
}
