//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const widgetRole = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: [%s]}]
`

func TestADebuggerStaysAttachedOverChangedManifests(t *testing.T) {
	harness.Need(t, "dlv")
	p := tinyClone(t, "repo")
	const crd, role, manager = "config/default/crd.yaml", "config/default/more.yaml", "config/default/manager.yaml"
	const versions = "{.spec.versions[*].name}"
	p.Replace("config/default/kustomization.yaml", "- more.yaml", "- more.yaml\n- crd.yaml")
	p.Write(crd, fixture.CRD("Widget", "example.com", "v1"))
	p.Write(role, fmt.Sprintf(widgetRole, "get"))
	p.Write("poke.go", fmt.Sprintf(pokeSource, p.Path("../poke")))

	// The generator holds the build for as long as the test says.
	p.Write("tilt-settings.yaml", "providers: {other-a: {generate: {command: 'while [ -e ../build ]; do sleep 0.1; done', paths: api}}}")
	p.Write("api/types", "one")
	tilt := p.Detach("--debug")
	editor := harness.AttachEditor(t, p.Settles("ready").Providers[0].DebugPort, p.Path("poke.go"), "println")
	stops := func(word string) {
		t.Helper()
		p.Write("../poke", "")
		editor.Await("stopped")
		fixture.Equal(t, editor.Read("heard"), `"`+word+`"`)
		p.AwaitState("paused", "poke.go")
	}
	staysStopped := func(word string) {
		t.Helper()
		p.Settles("paused")
		fixture.Equal(t, editor.Read("heard"), `"`+word+`"`)
	}
	stops("first")

	t.Log("A generator deletes a file, and writes it again along with another role")
	fixture.Check(t, os.Remove(p.Path(crd)))
	p.Settles("stale", "crd.yaml")
	tilt.AwaitRed(tinyManifests)
	p.Write(crd, fixture.CRD("Widget", "example.com", "v1"))
	p.Write(role, fmt.Sprintf(widgetRole, "list"))
	staysStopped("first")
	fixture.Equal(t, p.Get("clusterrole widgets", "{.rules[0].verbs[0]}"), "list")

	t.Log("It empties the file with the Deployment")
	deployment := fixture.Read(t, p.Path(manager))
	p.Write(manager, "")
	p.Settles("stale", "lost the Deployment")
	p.Write(manager, deployment)
	staysStopped("first")

	t.Log("A binary that comes while the manifests are broken waits for them")
	fixture.Check(t, os.Remove(p.Path(crd)))
	saveWord(p, "second")
	fixture.Eventually(t, "it is kept", func() bool { return strings.Contains(tilt.Logs(tinyController), "runs on as it was") })
	p.Settles("stale", "crd.yaml")
	fixture.Equal(t, editor.Read("heard"), `"first"`)
	p.Write(crd, fixture.CRD("Widget", "example.com", "v1"))
	editor.Await("continued")
	stops("second")

	t.Log("Another branch has another API, and a flag that the old binary would end at")
	p.Write("../build", "")
	p.Write("api/types", "two")
	p.Write("flag.go", "package main\nimport \"flag\"\nvar gate = flag.String(\"gate\", \"\", \"\")\n")
	saveWord(p, "third")
	p.Write(crd, fixture.CRD("Widget", "example.com", "v1")+fixture.CRD("Gadget", "example.com", "v2"))
	p.Replace(manager, "--leader-elect", "--leader-elect, --gate=open")
	p.Await("crd gadgets.example.com", versions, "v2")
	fixture.Equal(t, editor.Read("heard"), `"second"`)
	p.Run("rm", "../build")
	editor.Await("continued")
	stops("third")
	fixture.Equal(t, editor.Read("*gate"), `"open"`)

	t.Log("Only an argument changes")
	p.Replace(manager, "--gate=open", "--gate=shut")
	editor.Await("continued")
	stops("third")
	fixture.Equal(t, editor.Read("*gate"), `"shut"`)

	t.Log("A branch whose CRD the cluster cannot take leaves all as it is")
	fixture.Check(t, p.Apply("{apiVersion: example.com/v2, kind: Gadget, metadata: {name: one}}"))
	from := len(tilt.Logs(tinyController))
	p.Replace(crd, "name: v2", "name: v3")
	saveWord(p, "fourth")
	fixture.Eventually(t, "it is kept", func() bool { return strings.Contains(tilt.Logs(tinyController)[from:], "runs on as it was") })
	p.Settles("stale", "gadgets.example.com")
	fixture.Equal(t, editor.Read("heard"), `"third"`)
	p.Replace(crd, "name: v3", "name: v2")
	editor.Await("continued")
	stops("fourth")

	t.Log("All that had one Delve")
	editor.Disconnect()
	p.AwaitState("ready", "")
	fixture.Equal(t, strings.Count(tilt.Logs(tinyController), "API server listening"), 1)
}

// slowToFail works for longer than a controller with no probe must live, and ends in the first line of main.
const slowToFail = `package main

import (
	"log"
	"time"
)

func init() {
	for start := time.Now(); time.Since(start) < time.Second; {
	}
}

func main() { log.Fatal("cannot start") }
`

func TestAControllerThatEndsAtOnceIsNeverReady(t *testing.T) {
	harness.Need(t, "dlv")
	settings := fmt.Sprintf("%srun: host\ndebug: {other-a: {port: %d}}", harness.AllowLoopback, harness.FreePort())
	p := harness.New(t, tiny("other-a"), fixture.Settings(settings, "other-a"))
	p.Replace("other-a/config/default/manager.yaml", "readinessProbe:\n          httpGet: {path: /readyz, port: 9440}", "")
	p.Write("other-a/main.go", slowToFail)
	p.StartCluster()
	p.Run("tilt-prepare", "build", "other-a")
	fixture.Lacks(t, p.Fails("tilt-prepare run other-a", "cannot start", "exit status 1"), "is ready")

	t.Log("One that goes on is ready")
	p.Write("other-a/main.go", tinyMain)
	p.Run("tilt-prepare", "build", "other-a")
	p.Start("tilt-prepare", "run", "other-a").Await("other-a is ready")
}
