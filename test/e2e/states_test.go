//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// isPending reports whether a resource is neither green nor red in Tilt.
func isPending(status harness.Status) bool { return !status.Green() && !status.Red() }

func TestEachStateInStatusAndInTilt(t *testing.T) {
	p := tinyClone(t, "repo")
	// The generator holds the build, and the code its start, for as long as the test says.
	p.Write("tilt-settings.yaml", "providers: {other-a: {generate: {command: 'while [ -e ../build ]; do sleep 0.1; done', paths: api}}}")
	p.Write("api/types", "one")
	p.Write("held.go", `package main; import ("os"; "time"); func init() {
	for _, err := os.Stat("`+p.Path("../start")+`"); err == nil; _, err = os.Stat("`+p.Path("../start")+`") { time.Sleep(time.Second / 10) } }`)
	fixture.Equal(t, p.Status().State, "stopped")
	tilt := p.Detach("--debug")
	shows := func(resource, what string, has func(harness.Status) bool) {
		t.Helper()
		fixture.Eventually(t, resource+" is "+what, func() bool { return has(tilt.Resources()[resource]) })
	}

	t.Log("ready")
	port := p.Settles("ready").Providers[0].DebugPort
	fixture.Equal(t, tilt.IsGreen(), true)

	t.Log("building, and then starting")
	p.Write("../build", "")
	p.Write("../start", "")
	p.Write("api/types", "two")
	saveWord(p, "second")
	fixture.Equal(t, p.Status().State, "building")
	shows(tinyBinary, "pending", isPending)
	p.Fails("tilt-prepare status --wait --timeout 1s", "gave up after 1s", "building")
	p.Run("rm", "../build")
	p.AwaitState("starting", "")
	shows(tinyController, "pending", isPending)
	p.Run("rm", "../start")
	p.Settles("ready")
	fixture.Equal(t, runningWord(p), "second")

	t.Log("paused")
	address := regexp.MustCompile(`--health-addr=([\d.:]+)`).FindStringSubmatch(p.Run("tilt-prepare", "explain", "other-a"))[1]
	debugger := harness.BreakAt(t, port, p.Path("main.go"), "answer := word", func() {
		go func() {
			if response, err := http.Get("http://" + address + "/word"); err == nil {
				_ = response.Body.Close()
			}
		}()
	})
	p.AwaitState("paused", "main.go:")
	p.Settles("paused")
	fixture.Equal(t, tilt.IsGreen(), true)
	fixture.Equal(t, strings.Count(tilt.Logs(tinyController), "other-a is paused"), 1)
	debugger.Leave()
	p.AwaitState("ready", "")

	t.Log("stale, by the code, by the manifests and by the settings")
	for _, broken := range []struct{ file, text, resource, message string }{
		{"main.go", "package main\nvar _ = misspelt", tinyBinary, "undefined: misspelt"},
		{"config/default/more.yaml", "kind: [", tinyManifests, "more.yaml"},
		{"tilt-settings.yaml", "run: hots", "(Tiltfile)", "hots"},
	} {
		good := fixture.Read(t, p.Path(broken.file))
		p.Write(broken.file, broken.text)
		p.Settles("stale", broken.message)
		tilt.AwaitRed(broken.resource)
		fixture.Equal(t, runningWord(p), "second")
		p.Write(broken.file, good)
		p.Settles("ready")
		fixture.Equal(t, tilt.IsGreen(), true)
	}

	t.Log("failed")
	saveWord(p, "crash")
	p.Settles("failed", "tiny was told to crash")
	tilt.AwaitRed(tinyController)
	saveWord(p, "third")
	p.Settles("ready")

	t.Log("stopped")
	p.Run("tilt-prepare", "stop")
	fixture.Equal(t, p.Status().State, "stopped")
	fixture.Equal(t, len(tilt.Resources()), 0)
}

func TestAControllerThatCrashesOrFreezes(t *testing.T) {
	p := tinyClone(t, "repo")
	tilt := p.Detach()

	t.Log("One crash: it is started again")
	fixture.Check(t, processesOf(p)["manager"].Kill())
	p.AwaitState("failed", "starts again in 1s")
	p.AwaitState("ready", "")
	fixture.Equal(t, runningWord(p), "first")

	t.Log("Frozen, it is not ready")
	frozen := processesOf(p)["manager"]
	fixture.Check(t, frozen.SendSignal(syscall.SIGSTOP))
	fixture.Equal(t, p.Status().State, "starting")
	fixture.Eventually(t, "Tilt is not green", func() bool { return !tilt.IsGreen() })
	fixture.Check(t, frozen.SendSignal(syscall.SIGCONT))
	p.Settles("ready")

	t.Log("While it keeps crashing it is failed, even as it answers, and the pause grows")
	p.Write("more.go", `package main; import "time"; func init() { time.AfterFunc(2*time.Second, func() { panic("later") }) }`)
	p.AwaitState("failed", "starts again in 2s")
	fixture.Eventually(t, "it has crashed twice more", func() bool {
		fixture.Equal(t, p.Status().State, "failed")
		fixture.Equal(t, tilt.IsGreen(), false)
		return strings.Contains(tilt.Logs(tinyController), "starts again in 8s")
	})
	p.Settles("failed", "panic: later")

	t.Log("A save does not wait for the pause")
	fixture.Check(t, os.Remove(p.Path("more.go")))
	p.Settles("ready")
}

func TestAReplacedFolderIsCaughtUpWith(t *testing.T) {
	p := tinyClone(t, "repo")
	p.Write("words/words.go", "package words\nconst Word = \"one\"\n")
	p.Write("more.go", "package main\nimport \"tiny/words\"\nfunc init() { word = words.Word }\n")
	p.Detach()

	for _, word := range []string{"two", "three"} {
		p.Write("../new/words.go", "package words\nconst Word = \""+word+"\"\n")
		p.Run("sh", "-c", "mv words ../old && mv ../new words && rm -r ../old")
		p.Settles("ready")
		fixture.Equal(t, runningWord(p), word)
	}
}

func TestASaveRestartsAFailedControllerWhileTheWatcherIsDisabled(t *testing.T) {
	p := tinyClone(t, "repo")
	tilt := p.Detach()
	tilt.Run("disable", "cluster_watch")
	t.Setenv("XDG_STATE_HOME", p.Getenv("XDG_STATE_HOME"))
	fixture.Eventually(t, "the watcher has ended", func() bool { return !loop.Of(workdir.Dir(p.Dir)).IsWatched() })

	// Only `status --wait` would wake it, so this does not wait that way.
	saveWord(p, "crash")
	p.AwaitState("failed", "tiny was told to crash")
	saveWord(p, "second")
	p.AwaitState("ready", "")
	fixture.Equal(t, runningWord(p), "second")
}
