package embedded

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// withBrokenPrograms returns a cluster whose etcd waits, and whose API server ends at once.
func withBrokenPrograms(t *testing.T) (*Cluster, *strings.Builder) {
	t.Setenv("KUBEBUILDER_ASSETS", "")
	installEtcd(t, "3.6.8")
	fixture.Program(t, apiServer, `echo "unknown flag among $*"; exit 1`)
	fixture.Program(t, controllerManager, "exit 1")
	var log strings.Builder
	c := &Cluster{Dir: filepath.Join(t.TempDir(), "cluster"), Project: t.TempDir(), Log: &log}
	t.Cleanup(func() { fixture.Check(t, c.Stop(context.Background())) })
	return c, &log
}

// installEtcd puts an etcd of some version on the PATH, which logs its flags and waits.
func installEtcd(t *testing.T, version string) {
	fixture.Program(t, etcd, `[ "$1" != --version ] || exec echo "etcd Version: `+version+`"
echo "$*"; : >etcd-client:0; exec sleep 600`)
}

func TestTheWatchCacheIsOnWhereverEtcdAllowsIt(t *testing.T) {
	const stable, experimental = " --watch-progress-notify-interval=5s", " --experimental-watch-progress-notify-interval=5s"
	for version, flag := range map[string]string{
		"": "", "3.4.30": "", "3.4.31": experimental, "3.5.12": "", "3.5.13": experimental, "3.6.8": stable, "3.10.0": stable,
	} {
		t.Run(version, func(t *testing.T) {
			c, log := withBrokenPrograms(t)
			installEtcd(t, version)
			fixture.Fails(t, c.Up(t.Context()), fmt.Sprint("--watch-cache=", flag != ""))
			fixture.Contains(t, fixture.Read(t, c.process(etcd).logFile()), "--max-request-bytes=4194304"+flag+"\n")
			fixture.Equal(t, strings.Contains(log.String(), "without its watch cache"), flag == "")
		})
	}
}

func TestAFailedStartShowsTheLogAndLeavesNothingRunning(t *testing.T) {
	c, _ := withBrokenPrograms(t)
	fixture.Fails(t, c.Up(t.Context()), "kube-apiserver has ended", "unknown flag")
	fixture.Equal(t, c.process(etcd).running(), false)
	_, err := c.Connect()
	fixture.Fails(t, err, "not running", "tilt-prepare up")
	info, err := os.Stat(c.Dir)
	fixture.Check(t, err)
	fixture.Equal(t, info.Mode().Perm(), 0o700)
}

func TestOnlyACrashIsRevived(t *testing.T) {
	c, log := withBrokenPrograms(t)
	fixture.Fails(t, c.Up(t.Context()))
	log.Reset()
	fixture.Check(t, c.Revive(t.Context()))
	fixture.Equal(t, log.String(), "")

	t.Log("An ID with no lock on it is that of a program which has crashed")
	fixture.Write(t, c.process(apiServer).pidFile(), "")
	fixture.Fails(t, c.Crashed(), "kube-apiserver has ended")
	fixture.Fails(t, c.Revive(t.Context()), "unknown flag")
	fixture.Fails(t, c.Crashed(), "kube-apiserver has ended")
	fixture.Equal(t, c.Missing(), []string{apiServer, controllerManager})
}

func TestDownKeepsTheDataUnlessItCanTellOrIsForced(t *testing.T) {
	c, _ := withBrokenPrograms(t)
	fixture.Fails(t, c.Up(t.Context()))
	fixture.Fails(t, c.Down(t.Context(), false), "cannot tell whether", "--force")
	fixture.Equal(t, c.Exists(), true)
	fixture.Check(t, c.Down(t.Context(), true))
	_, err := os.Stat(c.Dir)
	fixture.Fails(t, err, "no such file")
}

func TestAProcessIDFromBeforeARebootIsNotKilled(t *testing.T) {
	c, _ := withBrokenPrograms(t)
	stranger := exec.Command("sleep", "600")
	fixture.Check(t, stranger.Start())
	fixture.Write(t, c.process(etcd).pidFile(), fmt.Sprint(stranger.Process.Pid))
	fixture.Check(t, c.Stop(t.Context()))
	fixture.Check(t, stranger.Process.Signal(syscall.SIGUSR1))
	fixture.Fails(t, stranger.Wait(), "user defined signal 1")
}

// A stored cluster must open in every later release, so this file is never written again.
func TestFormat1OpensAndANewerOneIsRefused(t *testing.T) {
	c, _ := withBrokenPrograms(t)
	stored := fixture.Read(t, "testdata/format-1.json")
	fixture.Write(t, c.path(stateFile), stored)
	current, err := c.loadState()
	fixture.Check(t, err)
	fixture.Equal(t, current, state{Format: 1, Project: c.Project, Port: 16852, Kubernetes: "v1.36.3",
		Tools: []string{"kubernetes-v1.36.3"}, Data: minors{Etcd: "v3.6", Kubernetes: "v1.36"}})
	fixture.Contains(t, c.Programs(), "Kubernetes v1.36")

	fixture.Replace(t, c.path(stateFile), `"format": 1`, `"format": 2`)
	fixture.Fails(t, c.Up(t.Context()), "format 2", "upgrade")
}

func TestANewClusterNamesOneWhoseFolderHasGone(t *testing.T) {
	c, log := withBrokenPrograms(t)
	fixture.Write(t, filepath.Join(c.Dir, "..", "moved", stateFile), fixture.Read(t, "testdata/format-1.json"))
	_, err := c.loadState()
	fixture.Check(t, err)
	fixture.Contains(t, log.String(), "the cluster of /home/user/cluster-api-provider-acme, which has gone")
}

func TestTheToolsOfEveryClusterAreNeeded(t *testing.T) {
	fixture.OwnState(t)
	fixture.Equal(t, NeededTools(), nil)
	for dir, stored := range map[workdir.Dir]string{
		"/released":  fixture.Read(t, "testdata/format-1.json"),
		"/a":         `{"format": 1, "kubernetes": "v1.36.2", "tools": ["envtest", "manager"]}`,
		"/b":         `{"format": 1, "tools": ["manager"]}`,
		"/installed": `{"format": 1}`,
		"/damaged":   `{`,
	} {
		fixture.Write(t, Of(dir, nil).path(stateFile), stored)
	}
	fixture.Equal(t, NeededTools(), []string{"envtest", "kubernetes-v1.36.3", "manager"})
}
