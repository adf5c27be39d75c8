package session

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// twoFolders returns two checkouts of the provider a, on one cluster.
func twoFolders(t *testing.T) (first, second project) {
	every := lookEvery
	lookEvery = 5 * time.Millisecond
	t.Cleanup(func() { lookEvery = every })
	archives := []string{unbuilt("a", ""), fixture.Settings(fakeapi.Allow, "a")}
	first = newProject(t, archives...)
	return first, project{first.Server, t, fixture.Dir(t, archives...)}
}

func (p project) underTilt() *Session {
	s := p.session()
	s.Resource, s.TiltPID = "a_controller", os.Getppid()
	return s
}

func (p project) applyUnderTilt() error { return p.applyUnder(os.Getppid()) }

func (p project) applyUnder(tiltPID int) error {
	s := p.underTilt()
	s.TiltPID = tiltPID
	return s.Apply(fakeapi.Patience(p.t), "a", ApplyOptions{Workloads: io.Discard})
}

// watch runs the watcher as its resource would.
func (p project) watch() (wait func() error, stop func()) {
	s := p.underTilt()
	step, err := s.Loop().BeginStep(p.t.Context(), "cluster_watch", "")
	fixture.Check(p.t, err)
	s.Step = step
	return p.inBackground(func(ctx context.Context) error {
		defer step.End("")
		return s.Watch(ctx, nil)
	})
}

func (p project) lease() string { return p.Names("Lease")[0] }

// inBackground starts a command, and returns a function that waits for its end, and one that asks for it.
func (p project) inBackground(verb func(context.Context) error) (wait func() error, stop func()) {
	ctx, stop := context.WithCancel(fakeapi.Patience(p.t))
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = verb(ctx)
	}()
	p.t.Cleanup(func() { stop(); <-ended })
	return func() error { <-ended; return err }, stop
}

// holdController stands for a controller that runs until it is ended. It returns a function that waits for that.
func (p project) holdController() (wait func() error) {
	s, client, started := p.underTilt(), p.Client(), make(chan struct{})
	wait, _ = p.inBackground(func(ctx context.Context) error {
		return s.whileHolding(ctx, client, "a", func(ctx context.Context) error {
			close(started)
			<-ctx.Done()
			return nil
		})
	})
	<-started
	return wait
}

func (p project) awaitWatch(ready bool) {
	p.t.Helper()
	readyFile := p.session().Loop().ReadyFile("cluster_watch")
	fixture.Eventually(p.t, fmt.Sprint("the watch's readiness is ", ready), func() bool {
		_, err := os.Stat(readyFile)
		return (err == nil) == ready
	})
}

func TestASecondTiltIsRefused(t *testing.T) {
	first, second := twoFolders(t)
	fixture.Check(t, first.applyUnderTilt())
	first.Writes("apply")
	ctx := fakeapi.Patience(t)
	crds := deploy.Set{Name: "provider/a", Dir: second.session().dir()}
	for _, err := range []error{
		second.applyUnderTilt(), second.session().Apply(ctx, "a", ApplyOptions{}), second.underTilt().Delete(ctx, "a", false),
		deploy.ApplyCRDs(ctx, second.Client(), crds), second.underTilt().whileHolding(ctx, second.Client(), "a", nil),
	} {
		fixture.Fails(t, err, "another Tilt holds provider/a", fmt.Sprint("process ", os.Getppid()), first.dir,
			"kubectl --context fake delete lease provider-a-")
	}
	fixture.Fails(t, first.applyUnder(os.Getpid()), "another Tilt holds provider/a")
	fixture.Equal(t, first.Writes("apply"), nil)

	first.apply("a")
	fixture.Check(t, first.underTilt().Delete(ctx, "a", false))
	first.deleted("Deployment a-system/a")
}

func TestATiltThatHasGoneBlocksNobody(t *testing.T) {
	onAnotherMachine := func(p project, renewed time.Time) {
		p.Edit(p.lease(), func(o *manifest.Object) {
			o.Set(`{"host": "elsewhere.invalid", "pid": 1}`, "spec", "holderIdentity")
			o.Set(&metav1.MicroTime{Time: renewed}, "spec", "renewTime")
		})
	}
	for name, end := range map[string]func(project){
		"killed": func(p project) {
			ended := exec.Command("true")
			fixture.Check(p.t, ended.Run())
			p.Remove(p.lease())
			fixture.Check(p.t, p.applyUnder(ended.Process.Pid))
		},
		"stopped": func(p project) {
			wait, stop := p.watch()
			p.awaitWatch(true)
			stop()
			fixture.Check(p.t, wait())
		},
		"with the provider disabled": func(p project) { fixture.Check(p.t, p.underTilt().Delete(p.t.Context(), "a", false)) },
		"silent on another machine": func(p project) {
			onAnotherMachine(p, time.Now().Add(time.Hour))
			fixture.Fails(p.t, p.applyUnderTilt(), "elsewhere.invalid")
			onAnotherMachine(p, time.Now().Add(-time.Minute))
		},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := twoFolders(t)
			fixture.Check(t, first.applyUnderTilt())
			end(first)
			fixture.Check(t, second.applyUnderTilt())
		})
	}
}

func TestTheWatchRenewsALeaseAndTellsOfATakeover(t *testing.T) {
	first, second := twoFolders(t)
	fixture.Check(t, first.applyUnderTilt())
	first.Edit(first.lease(), func(o *manifest.Object) { o.Set(&metav1.MicroTime{Time: time.Unix(0, 0)}, "spec", "renewTime") })
	first.watch()
	first.awaitWatch(true)
	fixture.Fails(t, second.applyUnderTilt(), "another Tilt holds")

	controllerEnded := first.holdController()
	first.Remove(first.lease())
	fixture.Check(t, second.applyUnderTilt())
	fixture.Fails(t, controllerEnded(), "a was stopped: another Tilt holds provider/a", second.dir)
	first.awaitWatch(false)
	fixture.Fails(t, first.applyUnderTilt(), second.dir)
}

func TestARecreatedClusterEndsTheWatchAndTheControllers(t *testing.T) {
	p, _ := twoFolders(t)
	watchEnded, _ := p.watch()
	p.awaitWatch(true)
	controllerEnded := p.holdController()

	p.Reset()
	fixture.Fails(t, watchEnded(), "the cluster fake was recreated", "restart Tilt")
	fixture.Fails(t, controllerEnded(), "a was stopped: the cluster fake was recreated")
	p.awaitWatch(false)
}

func TestAControllerThatStartsDuringALookIsStoppedToo(t *testing.T) {
	p, _ := twoFolders(t)
	w := &watcher{client: p.Client(), cluster: "of the cluster before"}
	started := make(chan time.Time, 1)
	p.Intercept(func(http.ResponseWriter, *http.Request) bool {
		started <- time.Now()
		return false
	})

	stop, _ := w.look(t.Context())
	fixture.Contains(t, stop.Replaced, "was recreated")
	fixture.Equal(t, stop.At.Before(<-started), false)
}

func TestRefusedCredentialsAreTriedAgain(t *testing.T) {
	p, _ := twoFolders(t)
	p.watch()
	p.awaitWatch(true)
	p.holdController()

	p.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		fakeapi.Refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "Unauthorized")
		return true
	})
	p.awaitWatch(false)
	p.Intercept(nil)
	p.awaitWatch(true)
	fixture.Contains(t, p.Log.String(), "the cluster fake refuses the credentials")
	fixture.Equal(t, p.session().Loop().StopReason("provider/a", time.Time{}), "")
}

func TestAChangeOfTheHostNameHasNoEffect(t *testing.T) {
	first, second := twoFolders(t)
	fixture.Check(t, first.applyUnderTilt())
	setHolder := func(change func(*deploy.Holder)) {
		holder := first.underTilt().tilt()
		change(&holder)
		identity, err := json.Marshal(holder)
		fixture.Check(t, err)
		first.Edit(first.lease(), func(o *manifest.Object) { o.Set(string(identity), "spec", "holderIdentity") })
	}

	setHolder(func(holder *deploy.Holder) { holder.Host = "at-the-office.invalid" })
	first.apply("a")
	fixture.Check(t, first.applyUnderTilt())
	fixture.Fails(t, second.applyUnderTilt(), "another Tilt holds")

	t.Log("Another machine of the same name is still another")
	setHolder(func(holder *deploy.Holder) { holder.Machine = "another" })
	fixture.Fails(t, first.applyUnderTilt(), "another Tilt holds")
}

func TestTheWatchOutlastsASilentCluster(t *testing.T) {
	p, _ := twoFolders(t)
	p.watch()
	p.awaitWatch(true)
	p.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	p.awaitWatch(false)
	p.Intercept(nil)
	p.awaitWatch(true)
	fixture.Equal(t, strings.Count(p.Log.String(), "Warning: the cluster fake does not answer"), 1)
	fixture.Contains(t, p.Log.String(), "restart Tilt")
}

func TestASlowClusterIsNotCalledGone(t *testing.T) {
	defer func(was time.Duration) { lookTimeout = was }(lookTimeout)
	lookTimeout = 50 * time.Millisecond
	p, _ := twoFolders(t)
	p.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})

	w := &watcher{client: p.Client(), answered: time.Now()}
	_, problem := w.look(t.Context())
	fixture.Equal(t, problem, "")

	w.answered = time.Now().Add(-2 * slowPatience)
	_, problem = w.look(t.Context())
	fixture.Contains(t, problem, "too slow")
	fixture.Lacks(t, problem, "start it again")
}
