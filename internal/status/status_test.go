package status

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// world is a running loop with one provider on the host, all of whose steps are done, and a stand-in for Tilt's API.
type world struct {
	t    *testing.T
	loop loop.Loop
	load loop.Load
	// controller reports for the process, which is still running.
	controller *loop.Reporter

	mu   sync.Mutex
	tilt map[string]live.Resource
}

const binary, manifests, controller = "a_binary", "a_manifests", "a_controller"

func newWorld(t *testing.T) *world {
	fixture.OwnState(t)
	dir := fixture.Dir(t, "-- main.go --\none\n-- config.yaml --\none")
	w := &world{t: t, loop: loop.Of(workdir.Dir(dir)), tilt: map[string]live.Resource{}}
	w.load = loop.Load{
		Files: []string{dir + "/config.yaml"},
		Providers: []plan.Provider{{
			Manifests: plan.Manifests{Name: "a"}, Debug: plan.Debug{Port: 30000},
			Build: &plan.Build{Run: provider.RunHost, Main: dir, Modules: []string{dir}},
		}},
		Resources: []plan.Resource{
			{Name: binary, Update: []string{"build", "a"}},
			{Name: manifests, Update: []string{"apply", "a"}, Delete: []string{"delete", "a"}},
			{Name: controller, Serve: []string{"run", "a"}},
		},
	}
	for _, name := range []string{loop.TiltfileResource, binary, manifests, controller} {
		w.show(name, live.StatusOK, live.StatusOK)
	}

	server := httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(server.Close)
	tilt := loop.Tilt{Process: loop.ProcessOf(os.Getpid()), Host: "localhost", Port: 1, APIConfig: dir + "/.tilt"}
	fixture.Write(t, tilt.APIConfig, fixture.Kubeconfig(tilt.APIContext(), server.URL))
	fixture.Check(t, w.loop.Join(t.Context(), tilt, "mine", ""))

	w.reload("")
	w.build("first", "")
	w.begin(manifests).End("")
	w.controller = w.begin(controller)
	w.controller.Set(loop.Ready, "")
	return w
}

func (w *world) serve(response http.ResponseWriter, _ *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	type item struct {
		Metadata struct{ Name string }
		Status   live.Resource
	}
	var list struct{ Items []item }
	for name, shown := range w.tilt {
		list.Items = append(list.Items, item{struct{ Name string }{name}, shown})
	}
	_ = json.NewEncoder(response).Encode(list)
}

// show sets what Tilt says of a resource. more is JSON for its other fields.
func (w *world) show(name, update, runtime string, more ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	shown := live.Resource{UpdateStatus: update, RuntimeStatus: runtime}
	for _, text := range more {
		fixture.Check(w.t, json.Unmarshal([]byte(text), &shown))
	}
	w.tilt[name] = shown
}

func (w *world) save(name string) { fixture.Write(w.t, string(w.loop.Dir)+"/"+name, rand.Text()) }

func (w *world) reload(failure string) {
	// A load that begins later than now has no save during it.
	w.load.At, w.load.Error = time.Now().Add(time.Second), failure
	fixture.Check(w.t, w.loop.SetLoad(w.load, ""))
}

func (w *world) installed() string { return compile.Installed(w.loop.Dir, &w.load.Providers[0]) }

func (w *world) begin(resource string) *loop.Reporter {
	step, err := w.loop.BeginStep(w.t.Context(), resource, "")
	fixture.Check(w.t, err)
	step.Using(w.installed())

	// The garbage collector would release its lock, as if the command had been killed.
	w.t.Cleanup(func() { runtime.KeepAlive(step) })
	return step
}

// build builds the sources that are on disk into a program, unless it fails.
func (w *world) build(program, failure string) {
	step := w.begin(binary)
	if failure == "" {
		fixture.Write(w.t, w.loop.Dir.HostBinary("a"), program)
	}
	step.Update(func(step *loop.Step) {
		step.Sources = compile.SourcesDigest(w.loop.Dir, &w.load.Providers[0], time.Time{})
	})
	step.End(failure)
}

func (w *world) look() Report {
	return (&Observer{Loop: w.loop, Asks: Asks{Processes: true}}).Look(w.t.Context())
}

func TestEachState(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*world)
		state   loop.State
		message string
	}{
		"nothing has changed":           {func(*world) {}, loop.Ready, ""},
		"a test is saved":               {func(w *world) { w.save("main_test.go") }, loop.Ready, ""},
		"a save that Tilt has not seen": {func(w *world) { w.save("main.go") }, loop.Building, "yet to take up"},
		"a new file":                    {func(w *world) { w.save("more.go") }, loop.Building, "yet to take up"},
		"a build runs":                  {func(w *world) { w.begin(binary).NoteWait("Still building a") }, loop.Building, "Still building a"},
		"the old binary still runs":     {func(w *world) { w.build("second", "") }, loop.Starting, "yet to take up"},
		"the new binary runs": {func(w *world) {
			w.build("second", "")
			w.controller.Using(w.installed())
			w.controller.Set(loop.Ready, "")
		}, loop.Ready, ""},
		"the process with the old arguments still runs": {func(w *world) {
			w.controller.Starts(&plan.Provider{Manifests: w.load.Providers[0].Manifests, Controller: &plan.Controller{Digest: "old"}})
			w.controller.Using(w.installed())
			w.controller.Set(loop.Ready, "")
			w.load.Providers[0].Controller = &plan.Controller{Digest: "new"}
			w.reload("")
		}, loop.Starting, "yet to take up"},
		"a manifest is saved": {func(w *world) { w.save("config.yaml") }, loop.Starting, "manifests have changed"},
		"it is loaded, and not applied": {func(w *world) {
			w.load.Resources[1].Digest = "new"
			w.reload("")
		}, loop.Starting, "waiting for Tilt"},
		"it does not answer": {func(w *world) {
			closed := httptest.NewServer(nil)
			closed.Close()
			w.controller.Update(func(step *loop.Step) { step.Probe = closed.URL })
		}, loop.Starting, "health check"},
		"Tilt does not know how it runs": {func(w *world) { w.show(controller, live.StatusOK, "unknown") }, loop.Starting, "in Tilt"},
		"a breakpoint":                   {func(w *world) { w.controller.Set(loop.Paused, "stopped at main.go:3") }, loop.Paused, "main.go:3"},
		"the code is broken":             {func(w *world) { w.build("", "undefined: x") }, loop.Stale, "undefined: x"},
		"and is mended since":            {func(w *world) { w.build("", "undefined: x"); w.save("main.go") }, loop.Building, ""},
		"an apply fails":                 {func(w *world) { w.begin(manifests).End("is immutable") }, loop.Stale, "is immutable"},
		"broken settings":                {func(w *world) { w.reload("run: hots") }, loop.Stale, "run: hots"},
		"the user's Starlark fails": {func(w *world) {
			w.show(loop.TiltfileResource, live.StatusError, "", `{"buildHistory": [{"error": "undefined: foo"}]}`)
		}, loop.Stale, "undefined: foo"},
		"a save waits for a click": {func(w *world) {
			w.load.Resources[0].Manual = true
			w.reload("")
			w.save("main.go")
		}, loop.Stale, "tilt trigger a_binary"},
		"it has crashed": {func(w *world) { w.controller.End("panic: nil map") }, loop.Failed, "panic: nil map"},
		"and a new binary is there": {func(w *world) {
			w.controller.End("panic: nil map")
			w.build("second", "")
		}, loop.Starting, ""},
		"it keeps crashing, and is starting again": {func(w *world) {
			w.controller.Update(func(step *loop.Step) { step.Crashes.Count = 2 })
			w.controller.End("panic: nil map")
			w.begin(controller)
		}, loop.Failed, "panic: nil map"},
		"it is disabled": {func(w *world) {
			w.controller.End("")
			w.show(controller, live.StatusNone, live.StatusNone, `{"disableStatus": {"state": "Disabled"}}`)
		}, loop.Failed, "tilt enable a_controller"},
		"a resource of the user's holds it up": {func(w *world) {
			w.controller.End("")
			w.show("mine", live.StatusError, "", `{"buildHistory": [{"error": "make failed"}]}`)
			w.show(manifests, live.StatusPending, "", `{"waiting": {"reason": "waiting-for-dep", "on": [{"name": "mine"}]}}`)
		}, loop.Failed, "it waits for mine: make failed"},
		"the cluster is silent": {func(w *world) {
			w.load.Resources = append(w.load.Resources, plan.Resource{Name: "cluster_watch", Serve: []string{"watch"}})
			w.reload("")
			w.show("cluster_watch", live.StatusOK, live.StatusOK)
			w.begin("cluster_watch").Set(loop.Starting, "does not answer")
		}, loop.Starting, "does not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test.change(w)
			report := w.look()
			fixture.Equal(t, []loop.State{report.State, report.Providers[0].State}, []loop.State{test.state, test.state})
			fixture.Contains(t, report.Providers[0].Message, test.message)
			fixture.Equal(t, report.IsSettled(), test.state != loop.Building && test.state != loop.Starting)
		})
	}
}

func TestAPodIsReadyOnlyWithTheInstalledBinary(t *testing.T) {
	w := newWorld(t)
	w.load.Resources = w.load.Resources[:2]
	w.load.Resources[1].Image = &plan.Image{}
	w.reload("")
	for _, test := range []struct {
		status    supervisor.Status
		isCurrent bool
		want      loop.State
	}{
		{supervisor.Status{}, true, loop.Ready},
		{supervisor.Status{}, false, loop.Starting},
		{supervisor.Status{Problem: "it is starting"}, true, loop.Starting},
		{supervisor.Status{Paused: "stopped at main.go:3"}, true, loop.Paused},
		{supervisor.Status{Problem: "it has ended", CrashLoop: true}, true, loop.Failed},
		{supervisor.Status{Problem: "it hangs", IsLasting: true}, true, loop.Failed},
		{supervisor.Status{Problem: "it has ended", CrashLoop: true}, false, loop.Starting},
	} {
		observer := &Observer{Loop: w.loop, Asks: Asks{Pod: func(context.Context, *plan.Provider) (supervisor.Status, bool, error) {
			return test.status, test.isCurrent, nil
		}}}
		fixture.Equal(t, observer.Look(t.Context()).State, test.want)
	}
}

func TestAWaitHasTiltCatchUpAndSaysWhatItWaitsFor(t *testing.T) {
	usual := noticeTime
	noticeTime = 0
	t.Cleanup(func() { noticeTime = usual })
	w := newWorld(t)
	w.save("main.go")

	var log strings.Builder
	ctx, cancel := context.WithTimeoutCause(t.Context(), sayEvery+time.Second, errors.New("too long"))
	defer cancel()
	report, err := (&Observer{Loop: w.loop}).Wait(ctx, &log, Report.IsSettled)
	fixture.Fails(t, err, "too long")
	fixture.Equal(t, report.State, loop.Building)
	fixture.Equal(t, log.String(), "a is building: a_binary has yet to take up a change\n")
	_, err = os.Stat(w.loop.WakeFile(binary))
	fixture.Check(t, err)
}

func TestAWaitOutlastsARedThatTiltIsAboutToMend(t *testing.T) {
	w := newWorld(t)
	w.show(loop.TiltfileResource, live.StatusError, "")
	report, err := (&Observer{Loop: w.loop}).Wait(t.Context(), io.Discard, func(report Report) bool {
		w.show(loop.TiltfileResource, live.StatusOK, "")
		return report.IsSettled()
	})
	fixture.Check(t, err)
	fixture.Equal(t, report.State, loop.Ready)
}

func TestASuspendedLoopIsNotWaitedFor(t *testing.T) {
	w := newWorld(t)
	suspended := suspendedProcess(t)
	fixture.Check(t, w.loop.Update(t.Context(), func(record *loop.Record) error {
		record.Tilt = loop.Tilt{Process: suspended, APIConfig: os.DevNull}
		return nil
	}))

	report := w.look()
	fixture.Equal(t, report.State, loop.Failed)
	fixture.Contains(t, report.Message, "suspended", "`fg`")
}

func TestTheUsersOwnResourcesCount(t *testing.T) {
	const inCluster = `{"specs": [{"type": "k8s"}]}`
	for name, test := range map[string]struct {
		update, runtime, more, context string
		want                           loop.State
	}{
		"done":                    {live.StatusOK, "not_applicable", "{}", "", loop.Ready},
		"red":                     {live.StatusError, "", "{}", "", loop.Failed},
		"running":                 {live.StatusInProgress, "", "{}", "", loop.Starting},
		"a server that has ended": {live.StatusOK, live.StatusError, "{}", "", loop.Failed},
		"just created":            {"", "", "{}", "", loop.Starting},
		"manual":                  {live.StatusError, "", `{"triggerMode": 1}`, "", loop.Ready},
		"never started":           {live.StatusNone, "", `{"triggerMode": 3}`, "", loop.Ready},
		"behind a click":          {live.StatusPending, "", `{"waiting": {"reason": "waiting-for-dep", "on": [{"name": "button"}]}}`, "", loop.Ready},
		"disabled":                {live.StatusError, "", `{"disableStatus": {"state": "Disabled"}}`, "", loop.Ready},
		"a pod that is pending":   {live.StatusOK, live.StatusPending, inCluster, "kind-a", loop.Starting},
		"a pod with no node":      {live.StatusOK, live.StatusPending, inCluster, plan.EmbeddedContext, loop.Ready},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			fixture.Check(t, w.loop.Join(t.Context(), w.loop.Record().Tilt, test.context, ""))
			w.show("button", live.StatusNone, "", `{"triggerMode": 2}`)
			w.show("seed", test.update, test.runtime, test.more)
			report := w.look()
			fixture.Equal(t, []loop.State{report.State, report.Providers[0].State}, []loop.State{test.want, loop.Ready})
			fixture.Equal(t, strings.HasPrefix(report.Message, "seed: "), test.want != loop.Ready)
		})
	}
}

func TestALoopIsReadyOnlyWhileItsAPIServerSaysSo(t *testing.T) {
	w := newWorld(t)
	var code atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		response.WriteHeader(int(code.Load()))
	}))
	defer server.Close()
	fixture.Check(t, w.loop.Update(t.Context(), func(record *loop.Record) (err error) {
		record.Kubeconfig, err = w.loop.KeepKubeconfig([]byte(fixture.Kubeconfig("mine", server.URL)))
		return err
	}))

	observer := NewObserver(w.loop)
	expect := func(want loop.State, message string) {
		t.Helper()
		report := observer.Look(t.Context())
		fixture.Equal(t, []loop.State{report.State, report.Providers[0].State}, []loop.State{want, want})
		fixture.Contains(t, report.Message, message)
	}
	code.Store(http.StatusInternalServerError)
	expect(loop.Starting, "fails its own health check")
	code.Store(http.StatusOK)
	expect(loop.Ready, "")
	server.Close()
	expect(loop.Starting, "the cluster mine does not answer")
}

func TestAFullStateDiskIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	w := newWorld(t)
	w.save("main.go")
	room := filepath.Join(filepath.Dir(w.loop.LogFile()), fmt.Sprint("room-", os.Getpid()))
	fixture.Check(t, os.Symlink("/dev/full", room))

	report := w.look()
	fixture.Equal(t, report.State, loop.Failed)
	fixture.Equal(t, report.IsSettled(), true)
	fixture.Contains(t, report.Message, "no space left on device")
	fixture.Equal(t, w.look().State, loop.Building)
}

func TestASuspendedCommandOrControllerIsNotReady(t *testing.T) {
	suspended := suspendedProcess(t)
	for want, change := range map[loop.State]func(*loop.Step){
		loop.Failed:   func(step *loop.Step) { step.Command = suspended },
		loop.Starting: func(step *loop.Step) { step.Child = suspended },
	} {
		w := newWorld(t)
		w.controller.Update(change)
		report := w.look()
		fixture.Equal(t, report.State, want)
		fixture.Contains(t, report.Providers[0].Message, fmt.Sprint("kill -CONT ", suspended.PID))
	}
}

func TestAProviderWithNoProcessSaysSo(t *testing.T) {
	w := newWorld(t)
	fixture.Equal(t, w.look().Providers[0].Message, "")

	fixture.Check(t, w.loop.Join(t.Context(), w.loop.Record().Tilt, plan.EmbeddedContext, ""))
	w.load.Resources = w.load.Resources[1:2]
	w.reload("")
	fixture.Contains(t, w.look().Providers[0].Message, "no process of it runs", "embedded cluster runs no pods")
}

func suspendedProcess(t *testing.T) loop.Process {
	cmd := exec.Command("sh", "-c", "kill -STOP $$")
	fixture.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	suspended := loop.ProcessOf(cmd.Process.Pid)
	fixture.Eventually(t, "it is suspended", suspended.IsSuspended)
	return suspended
}
