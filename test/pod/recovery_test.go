//go:build pod

package pod

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// The files and resources of tinyProject.
const (
	mainFile    = "other-a/main.go"
	moreFile    = "other-a/more.go"
	managerFile = "other-a/config/default/manager.yaml"
	controller  = "other-a_controller"
	namespace   = "--namespace=other-a-system"
)

// atStart returns a Go file that runs a statement before main. It may use flag and time.
func atStart(statement string) string {
	return `package main; import ("flag"; "time"); var _, _ = flag.Args, time.Now; func init() { ` + statement + " }\n"
}

func podName(p *harness.Project) string { return p.Get("pods "+namespace, "{.items[*].metadata.name}") }

func podLog(p *harness.Project) string {
	log, _ := p.Try("kubectl", "logs", podName(p), namespace)
	return log
}

// inPod runs a line of shell in the controller's container.
func inPod(p *harness.Project, script string) (string, error) {
	return p.Try("kubectl", "exec", podName(p), namespace, "--", "sh", "-c", script)
}

func TestASaveRecoversAFailedApply(t *testing.T) {
	p := tinyProject(t, "docker")
	tilt := p.Up()
	tilt.AwaitGreen()

	t.Log("A flag reaches the manifests before the code")
	p.Replace(managerFile, "[--leader-elect]", "[--leader-elect, --new-flag]")
	tilt.AwaitRed(controller)
	fixture.Contains(t, tilt.String(), "flag provided but not defined: -new-flag", "keeps crashing")

	t.Log("A save that is no cure fails again, and one that is recovers")
	tilt.Expect("keeps crashing", func() { p.Replace(mainFile, `"first"`, `"second"`) })
	tilt.Expect("tiny says second", func() { p.Write(moreFile, atStart(`flag.Bool("new-flag", false, "")`)) })
	tilt.AwaitGreen()

	t.Log("The next save is a live update again")
	pod := podName(p)
	tilt.Expect("tiny says third", func() { p.Replace(mainFile, `"second"`, `"third"`) })
	tilt.AwaitGreen()
	fixture.Equal(t, podName(p), pod)
}

func TestADebugPortIsAddedWhileTiltRuns(t *testing.T) {
	p := tinyProject(t, "podman")
	// The generator holds the build for as long as the test says.
	const gate = "providers: {other-a: {generate: {command: 'while [ -e ../hold ]; do sleep 0.1; done', paths: api}}}\n"
	p.Replace("tilt-settings.yaml", "enable_core", gate+"enable_core")
	p.Write("other-a/api/types", "one")
	tilt := p.Up()
	tilt.AwaitGreen()

	t.Log("Nothing is built or applied until the binary is there")
	p.Write("hold", "")
	tilt.Expect("Generating", func() { p.Write("other-a/api/types", "two") })
	port, pod, from := harness.FreePort(), podName(p), len(tilt.String())
	tilt.Expect("Successfully loaded Tiltfile", func() {
		p.Replace("tilt-settings.yaml", "enable_core", fmt.Sprintf("debug: {other-a: {port: %d}}\nenable_core", port))
	})
	fixture.Eventually(t, "the update is held", func() bool {
		return tilt.Run("get", "uiresource", controller, "--output=jsonpath={.status.hasPendingChanges}") == "true"
	})
	fixture.Equal(t, podName(p), pod)
	tilt.Expect("API server listening", func() { p.Run("rm", "hold") })
	tilt.AwaitGreen()
	fixture.Lacks(t, tilt.String()[from:], "Build Failed", "starting it again")
	fixture.Equal(t, strings.Count(tilt.String()[from:], "STEP 1/3"), 1)

	t.Log("A breakpoint hits, and the paused pod stays ready")
	signal := func() {
		_, err := inPod(p, "kill -USR1 1")
		fixture.Check(t, err)
	}
	debugger := harness.BreakAt(t, port, p.Path(mainFile), `fmt.Println("tiny got"`, signal)
	fixture.Equal(t, debugger.Read("word"), "first")
	_, err := inPod(p, "/tilt-supervisor ready")
	fixture.Check(t, err)

	t.Log("A save replaces the paused process, and leaves no orphan")
	const children = `for process in /proc/[0-9]*; do read name <$process/comm && echo $name; done 2>/dev/null; true`
	tilt.Expect("tiny says second", func() { p.Replace(mainFile, `"first"`, `"second"`) })
	tilt.AwaitGreen()
	processes, err := inPod(p, children)
	fixture.Check(t, err)

	// With a home that it can write to, Delve starts a second process that watches it for crashes.
	for name, want := range map[string]int{"dlv": 2, "debugged": 1, "sleep": 1} {
		if strings.Count(processes, name) != want {
			t.Errorf("want %d of %s among the pod's processes:\n%s", want, name, processes)
		}
	}
	debugger.Continue()
	signal()
	debugger.AwaitBreakpoint()
	fixture.Equal(t, debugger.Read("word"), "second")
}

func TestCrashes(t *testing.T) {
	p := tinyProject(t, "podman")
	tilt := p.Up()
	tilt.AwaitGreen()
	pod := podName(p)

	t.Log("A crash at the start is red, with its log")
	p.Write(moreFile, atStart(`word = "crash"`))
	tilt.AwaitRed(controller)
	tilt.Await("panic: tiny was told to crash")

	t.Log("A crash some seconds after each start is not green, even while the process answers")
	tilt.Expect("crashed 2 times in a row", func() {
		p.Write(moreFile, atStart(`time.AfterFunc(3*time.Second, func() { panic("later") })`))
	})
	fixture.Eventually(t, "the resource is not green", func() bool { return !tilt.Resources()[controller].Green() })
	fixture.Eventually(t, "it has crashed again", func() bool {
		fixture.Equal(t, tilt.Resources()[controller].Green(), false)
		return strings.Contains(tilt.String(), "crashed 4 times in a row")
	})

	t.Log("It turns red, and is failed")
	tilt.AwaitRed(controller)
	tilt.Await("keeps crashing")
	p.Settles("failed", "exit status 2")

	t.Log("A binary that has run well turns red when it begins to crash, and green when that passes")
	p.Write(moreFile, `package main; import "os"; func init() { if _, err := os.Stat("/tilt-live/outage"); err == nil { panic("outage") } }`)
	tilt.AwaitGreen()
	do := func(script string) {
		_, err := inPod(p, script)
		fixture.Check(t, err)
	}
	do("touch /tilt-live/outage; kill -QUIT 1")
	tilt.AwaitRed(controller)
	p.Settles("failed")
	do("rm /tilt-live/outage")
	tilt.AwaitGreen()
	p.Settles("ready")

	t.Log("All of that was in the same pod")
	fixture.Equal(t, podName(p), pod)
}

func TestAContainerThatKeepsEndingIsFailed(t *testing.T) {
	p := tinyProject(t, "podman", "-- "+moreFile+` --
package main; import ("os"; "syscall")
func init() { if _, err := os.Stat("/tilt-live/outage"); err == nil { _ = syscall.Kill(1, syscall.SIGTERM) } }`)
	p.Up().AwaitGreen()

	// A new container starts a binary that an earlier one has left without waiting for Tilt. The shell may end with it.
	_, _ = inPod(p, "busybox cp /manager /tilt-live/manager; touch /tilt-live/outage; kill -TERM 1")
	p.AwaitState("failed", "keeps crashing")
}

func TestAReplacedPodRunsNoOldCode(t *testing.T) {
	p := tinyProject(t, "podman")
	tilt := p.Up()
	tilt.AwaitGreen()
	tilt.Expect("tiny says second", func() { p.Replace(mainFile, `"first"`, `"second"`) })
	tilt.AwaitGreen()
	replace := func() (log string) {
		p.Run("kubectl", "delete", "pod", podName(p), namespace)
		fixture.Eventually(t, "the new pod's controller runs", func() bool {
			log = podLog(p)
			return strings.Contains(log, "tiny says")
		})
		return log
	}
	log := replace()
	fixture.Contains(t, log, "tiny says second")
	fixture.Lacks(t, log, "tiny says first")
	tilt.AwaitGreen()

	t.Log("With no Tilt, a new pod says that it waits, and then runs the image's binary")
	tilt.Stop()
	fixture.Contains(t, replace(), "waiting up to", "tiny says first")
}

func TestAnUndoneEditDoesNotRunOn(t *testing.T) {
	p := tinyProject(t, "docker")
	tilt := p.Up()
	tilt.AwaitGreen()
	pod := podName(p)
	tilt.Expect("tiny says second", func() { p.Replace(mainFile, `"first"`, `"second"`) })
	tilt.AwaitGreen()
	tilt.Stop()

	p.Replace(mainFile, `= "second"`, `= "first"`)
	tilt = p.Up()
	tilt.AwaitGreen()
	// The image has its old tag again, so the pod is the same.
	fixture.Equal(t, podName(p), pod)
	log := podLog(p)
	fixture.Contains(t, log[strings.LastIndex(log, "tiny says"):], "tiny says first")

	t.Log("With nothing changed, a new Tilt restarts nothing")
	tilt.Stop()
	p.Up().AwaitGreen()
	fixture.Equal(t, podLog(p), log)
}

func TestAPodThatNeverGetsReady(t *testing.T) {
	p := tinyProject(t, "podman", "-- "+moreFile+" --\n"+atStart(`println("stuck on the cloud"); time.Sleep(time.Hour)`))
	p.Replace(managerFile, "      containers:", "      serviceAccountName: late\n      containers:")
	tilt := p.Up()

	t.Log("While there is no pod, the apply shows why")
	tilt.Await(`serviceaccount "late" not found`)
	p.Run("kubectl", "create", "serviceaccount", "late", namespace)

	t.Log("It shows the pod's log and events while it waits")
	tilt.Await("| stuck on the cloud")
	tilt.Await("Unhealthy: Readiness probe failed")
	tilt.Await("has not answered yet at http://127.0.0.1:9440/readyz")
	fixture.Equal(t, tilt.Resources()[controller].UpdateStatus, "in_progress")
	fixture.Equal(t, strings.Count(tilt.String(), "stuck on the cloud"), 1)

	t.Log("A save reaches the pod during that wait")
	pod := podName(p)
	p.Write(moreFile, atStart(""))
	tilt.AwaitGreen()
	fixture.Equal(t, podName(p), pod)
	fixture.Lacks(t, tilt.String(), "Build Failed")
	fixture.Equal(t, strings.Count(podLog(p), "tiny says first"), 1)

	t.Log("A saved binary that does not get ready ends its update, and is not green")
	tilt.Expect("runs but is not ready", func() { p.Write(moreFile, atStart("time.Sleep(time.Hour)")) })
	fixture.Eventually(t, "the pod is not ready",
		func() bool { return tilt.Resources()[controller].RuntimeStatus == "pending" })
}

func TestTheUsersOwnYAML(t *testing.T) {
	p := tinyProject(t, "podman", "-- tilt.d/mine --\nk8s_yaml('../"+managerFile+"')\n")
	p.Replace(managerFile, "        readinessProbe:\n          httpGet: {path: /readyz, port: 9440}\n", "")
	p.Replace("tilt-settings.yaml", "enable_core",
		"providers: {other-a: {apply_provider_yaml: false}}\nextra_args: {other-a: ['--', mine]}\nenable_core")
	p.Run("tilt-prepare", "build", "other-a")
	tilt := p.Up()

	t.Log("A warning says why the arguments have no effect, and saves still reload")
	tilt.Await("extra_args have no effect")
	tilt.Await("tiny says first as user 65532 with []")
	tilt.AwaitGreen()
	tilt.Expect("tiny says second", func() { p.Replace(mainFile, `"first"`, `"second"`) })
	tilt.Stop()
	p.Run("tilt", "down")

	t.Log("Its cure makes them work")
	p.Run("rm", "tilt.d/mine")
	p.Replace("tilt-settings.yaml", "yaml: false", "yaml: false, additional_resources: [config/default/manager.yaml]")
	tilt = p.Up()
	tilt.Await("with [mine]")
	fixture.Lacks(t, tilt.String(), "have no effect")
}
