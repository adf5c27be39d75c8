//go:build pod

package pod

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAScriptWaitsForItsSave(t *testing.T) {
	p := tinyProject(t, "podman")
	tilt := p.Up()
	p.AwaitState("ready", "")
	fixture.Equal(t, tilt.IsGreen(), true)
	source := fixture.Read(t, p.Path(mainFile))
	savedCodeRuns := func(word string) {
		t.Helper()
		p.Write(mainFile, strings.Replace(source, `"first"`, `"`+word+`"`, 1))
		p.Settles("ready")
		running, err := inPod(p, "wget -qO- http://127.0.0.1:9440/word")
		fixture.Check(t, err)
		fixture.Equal(t, running, word)
	}

	t.Log("After a save and a wait, the saved code is running")
	for i := range 20 {
		savedCodeRuns(fmt.Sprint("save-", i))
	}

	t.Log("A broken build is stale, and a crash is failed")
	p.Write(moreFile, "package main\nvar _ = misspelt\n")
	p.Settles("stale", "undefined: misspelt")
	p.Write(moreFile, atStart(`word = "crash"`))
	p.Settles("failed")
	p.Write(moreFile, atStart(""))
	savedCodeRuns("mended")

	t.Log("The wait covers a new pod, and a .tiltbuild that has been deleted")
	pod := podName(p)
	p.Replace(managerFile, "[--leader-elect]", "[--leader-elect, --, more]")
	savedCodeRuns("in-a-new-pod")
	fixture.Lacks(t, podName(p), pod)
	fixture.Check(t, os.RemoveAll(p.Path(".tiltbuild")))
	savedCodeRuns("cleaned")
	fixture.Lacks(t, tilt.String(), "Detected container restart")

	t.Log("exec and stop work under a plain Tilt")
	p.Exits(7, "tilt-prepare", "exec", "--", "sh", "-c", "kubectl get namespace other-a-system && exit 7")
	tilt.Expect("ended:", func() { p.Run("tilt-prepare", "stop") })
	fixture.Equal(t, p.Status().State, "stopped")
}
