//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestAScriptDrivesTheLoop(t *testing.T) {
	p := tinyClone(t, "repo")
	p.Detach()
	fixture.Equal(t, runningWord(p), "first")

	t.Log("After a save and a wait, the saved code is running")
	for i := range 20 {
		word := fmt.Sprint("save-", i)
		saveWord(p, word)
		p.Exits(0, "tilt-prepare", "status", "--wait")
		fixture.Equal(t, runningWord(p), word)
	}

	t.Log("So it is after saves that overtake each other, and the manifests are applied")
	for i := range 5 {
		saveWord(p, fmt.Sprint("quick-", i))
		p.Status()
	}
	p.Write("config/default/more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: saved, namespace: default}}")
	p.Settles("ready")
	fixture.Equal(t, runningWord(p), "quick-4")
	fixture.Equal(t, p.Exists("configmap saved"), true)

	t.Log("A broken build ends the wait with the compiler's message, and exec runs nothing")
	p.Write("more.go", "package main\nvar _ = misspelt\n")
	fixture.Contains(t, p.Exits(1, "tilt-prepare", "status", "--wait"), "more.go:2:9: undefined: misspelt")
	fixture.Equal(t, p.Exits(1, "tilt-prepare", "exec", "--", "echo", "ran"), "")

	t.Log("exec waits for the fix, gives its command the cluster, and leaves the loop running")
	fixture.Check(t, os.Remove(p.Path("more.go")))
	tiltID := processesOf(p)["tilt"].Pid
	p.Env = append(p.Env, "KUBECONFIG="+os.DevNull)
	fixture.Equal(t, p.Exits(7, "tilt-prepare", "exec", "--", "sh", "-c", "kubectl get configmap saved -o name; exit 7"), "configmap/saved\n")
	p.Exits(0, "tilt-prepare", "exec", "--", "tilt", "get", "uiresource", tinyController)
	fixture.Equal(t, p.Status().State, "ready")
	fixture.Equal(t, processesOf(p)["tilt"].Pid, tiltID)

	t.Log("stop leaves no process")
	p.Run("tilt-prepare", "stop")
	hasNoProcess(p)
	fixture.Equal(t, p.Status().State, "stopped")

	t.Log("A start with broken code says so, and the loop waits for the fix")
	p.Write("more.go", "package main\nvar _ = misspelt\n")
	fixture.Contains(t, p.Exits(1, "tilt-prepare", "up", "--detach"), "undefined: misspelt")
	p.Write("more.go", "package main\n")
	p.Settles("ready")
}

// startInTerminal starts a command on a terminal of its own, which util-linux's script gives it.
func startInTerminal(p *harness.Project, args ...string) (cmd *exec.Cmd, ctrlC func()) {
	harness.Need(p.T, "script")
	cmd = p.Exec("script", "--quiet", "--return", "--command", "exec "+shellquote.Join(args...), os.DevNull)
	keys, err := cmd.StdinPipe()
	fixture.Check(p.T, err)
	fixture.Check(p.T, cmd.Start())

	return cmd, func() {
		_, err := keys.Write([]byte{3})
		fixture.Check(p.T, err)
	}
}

func TestExecStopsTheLoopThatItStarted(t *testing.T) {
	p := tinyClone(t, "repo")
	p.Exits(0, "tilt-prepare", "exec", "--", "kubectl", "create", "configmap", "mine")
	hasNoProcess(p)

	t.Log("When the command fails")
	p.Exits(3, "tilt-prepare", "exec", "--", "sh", "-c", "kubectl get configmap mine && tilt-prepare status && exit 3")
	hasNoProcess(p)

	t.Log("After Ctrl-C, which leaves the command the time to clean up on the cluster")
	const waits = "trap 'kubectl delete configmap mine && touch cleaned; exit 130' INT; touch started; while :; do sleep 0.1; done"
	hasStarted := func() bool { return os.Remove(p.Path("started")) == nil }
	cmd, ctrlC := startInTerminal(p, "tilt-prepare", "exec", "--", "sh", "-c", waits)
	fixture.Eventually(t, "the command runs", hasStarted)
	ctrlC()
	fixture.Fails(t, cmd.Wait(), "exit status 130")
	fixture.Check(t, os.Remove(p.Path("cleaned")))
	hasNoProcess(p)

	t.Log("After Ctrl-C while the loop is starting")
	cmd, ctrlC = startInTerminal(p, "tilt-prepare", "exec", "--", "touch", "started")
	fixture.Eventually(t, "etcd runs", func() bool { return processesOf(p)["etcd"] != nil })
	ctrlC()
	fixture.Fails(t, cmd.Wait(), "exit status 130")
	hasNoProcess(p)

	t.Log("With coverage, of a controller whose port the build must move")
	p.Replace("main.go", `"health-addr"`, `"unusual-name"`)
	fixture.Check(t, os.Mkdir(p.Path("cover"), 0o755))
	covering := p.For(t)
	covering.Env = append(covering.Env, "GOFLAGS=-cover", "GOCOVERDIR=cover")
	covering.Exits(0, "tilt-prepare", "exec", "--", "sh", "-c", "tilt logs | grep 'In this build, 9440 at'")
	percent := p.Run("go", "tool", "covdata", "percent", "-i=cover")
	fixture.Contains(t, percent, "tiny", "% of statements")
	fixture.Lacks(t, percent, " 0.0%")

	t.Log("When the loop fails")
	saveWord(p, "crash")
	p.Fails("tilt-prepare exec -- touch started", "tiny was told to crash", "the command was not run")
	fixture.Equal(t, hasStarted(), false)
	hasNoProcess(p)
}
