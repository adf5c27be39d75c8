//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// The tests in this file do to a running loop what users do to their folder and their terminal.

func TestALoopOutlivesGitClean(t *testing.T) {
	p := tinyClone(t, "with:colon and space")
	p.Detach()
	p.Run("kubectl", "create", "configmap", "mine")

	p.Run("git", "clean", "-xfd")
	p.Fails("tilt-prepare cluster down --force", "`tilt-prepare up` is running")
	p.Fails("tilt-prepare up", "already running")
	p.Settles("ready")
	saveWord(p, "cleaned")
	p.Settles("ready")
	fixture.Equal(t, runningWord(p), "cleaned")

	t.Log("The first settings, with one variable, change neither the providers nor the cluster")
	p.Run("tilt-prepare", "stop")
	p.Write("tilt-settings.yaml", "kustomize_substitutions: {TOKEN: x}")
	p.Detach()
	fixture.Equal(t, p.Settles("ready").Providers[0].Name, "other-a")
	fixture.Equal(t, p.Exists("configmap mine"), true)

	t.Log("A mistake in them stops nothing from being stopped")
	p.Write("tilt-settings.yaml", "run: [")
	p.Run("tilt-prepare", "stop")
	p.Run("tilt-prepare", "cluster", "stop")
	hasNoProcess(p)
}

func TestALoopRecoversFromAFullDisk(t *testing.T) {
	p := tinyClone(t, "repo")
	p.Run("mkdir", ".tiltbuild")
	p.Run(harness.AsRoot("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", ".tiltbuild")...)
	t.Cleanup(func() { p.Run(harness.AsRoot("umount", "--lazy", ".tiltbuild")...) })
	tilt := p.Detach()

	p.Fails("cp /dev/zero .tiltbuild/filler", "No space left")
	p.Write("config/default/more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: saved, namespace: default}}")
	saveWord(p, "saved")
	p.AwaitState("stale", "no space left")

	p.Run("rm", ".tiltbuild/filler")
	p.AwaitState("ready", "")
	tilt.AwaitGreen()
	fixture.Equal(t, runningWord(p), "saved")
	fixture.Equal(t, p.Exists("configmap saved"), true)
}

func TestTheClusterFollowsARenamedFolder(t *testing.T) {
	p := tinyClone(t, "before")
	p.Detach()
	p.Run("kubectl", "create", "configmap", "mine")

	before := p.Dir
	p.Dir = p.Path("../after")
	fixture.Check(t, os.Rename(before, p.Dir))
	fixture.Contains(t, p.Run("tilt-prepare", "cluster", "stop"), "Its embedded cluster has moved with it")
	fixture.Eventually(t, "all has ended", func() bool { return len(processesOf(p)) == 0 })

	p.Detach()
	fixture.Equal(t, p.Exists("configmap mine"), true)
	_, err := os.Stat(before)
	fixture.Fails(t, err, "no such file")
}

func TestTwoFoldersThatStartAtOnceHaveTheirOwnPorts(t *testing.T) {
	one, two := tinyClone(t, "one"), tinyClone(t, "two")
	two.Env = one.For(t).Env
	var both sync.WaitGroup
	for _, p := range []*harness.Project{one, two} {
		both.Go(func() {
			if _, err := p.Try("tilt-prepare", "up", "--detach", "--debug"); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	defer two.Run("tilt-prepare", "stop")

	first, second := one.Settles("ready"), two.Settles("ready")
	if first.TiltURL == second.TiltURL || first.Providers[0].DebugPort == second.Providers[0].DebugPort {
		t.Errorf("the two loops share a port:\n%+v\n%+v", first, second)
	}
}

func TestAnUpThatIsCutShortLeavesOnlyItsData(t *testing.T) {
	p := tinyClone(t, "repo")
	p.Exits(0, "tilt-prepare", "exec", "--", "kubectl", "create", "configmap", "mine")
	hasEnded := func() bool { return len(processesOf(p)) == 0 }

	t.Log("Two Ctrl-Cs, the second while it is stopping")
	up, ctrlC := startInTerminal(p, "tilt-prepare", "up")
	p.AwaitState("ready", "")
	ctrlC()
	p.Status()
	ctrlC()
	fixture.Fails(t, up.Wait(), "exit status 130")
	fixture.Eventually(t, "all has ended", hasEnded)

	t.Log("kill -9")
	p.Start("tilt-prepare", "up")
	p.AwaitState("ready", "")
	fixture.Check(t, upProcess(p).Kill())
	fixture.Eventually(t, "all has ended", hasEnded)
	p.Exits(0, "tilt-prepare", "exec", "--", "kubectl", "get", "configmap", "mine")
}

func TestAButtonsHookMayCallTheProgram(t *testing.T) {
	p := tinyClone(t, "repo")
	p.Write("config/default/more.yaml", fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
	p.Write("templates/cluster-template-small.yaml", `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: "${CLUSTER_NAME}"}}`)
	p.Write("tilt-settings.yaml", "templates: {small: {before: 'tilt-prepare apply other-a && tilt-prepare status --wait'}}")
	tilt := p.Detach()

	tilt.Press("small:apply", map[string]string{"CLUSTER_NAME": "pressed"})
	p.Await("cluster pressed", "{.metadata.name}", "pressed")
}

// release is the last release that had no package loop.
const release = "a2be6ec"

func TestWhatAnEarlierReleaseLeftIsPickedUp(t *testing.T) {
	p := tinyClone(t, "repo")
	// Go's cache goes by the path, so this one is the same on each run.
	source := filepath.Join(harness.Checkout(), "bin", ".release")
	fixture.Check(t, os.MkdirAll(source, 0o755))
	old := filepath.Join(source, "tilt-prepare")
	p.Run("sh", "-c", `git -C "$1" archive "$2" | tar -x -C "$3" && go build -C "$3" -o "$4" ./hack/tools/tilt-prepare`,
		"sh", harness.Checkout(), release, source, old)

	p.Write("config/default/more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: applied, namespace: default}}")
	tilt := p.StartTilt(old, "up", "--debug")
	useItsCluster(p, tilt)
	tilt.Await("other-a is ready")
	p.Run("kubectl", "create", "configmap", "mine")
	uids := func() string { return p.Get("configmaps,deployments --all-namespaces", "{.items[*].metadata.uid}") }
	before, ca := uids(), fixture.Read(t, p.Path(".tiltbuild/ca.pem"))
	pressCtrlC(p, tilt)

	t.Log("A verb finds the cluster and the providers, before any new up")
	p.Env = append(p.Env, "KUBECONFIG="+os.DevNull)
	p.Run("tilt-prepare", "cluster", "up")
	p.Run("tilt-prepare", "doctor")
	p.Run("tilt-prepare", "cluster", "stop")

	t.Log("up has the same objects, and knows which of them it applied")
	p.Detach()
	fixture.Equal(t, uids(), before)
	fixture.Equal(t, fixture.Read(t, p.Path(".tiltbuild/ca.pem")), ca)
	p.Write("config/default/more.yaml", "")
	p.Settles("ready")
	fixture.Equal(t, []bool{p.Exists("configmap applied"), p.Exists("configmap mine")}, []bool{false, true})
}
