package run

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// twoFolders returns two checkouts of the provider a, on one cluster.
func twoFolders(t *testing.T) (first, second project) {
	every := lookEvery
	lookEvery = 5 * time.Millisecond
	t.Cleanup(func() { lookEvery, tiltPID = every, os.Getppid })
	archives := []string{unbuilt("a", ""), fixture.Settings(fakeapi.Allow, "a")}
	first = newProject(t, archives...)
	return first, project{first.Server, t, fixture.Dir(t, archives...)}
}

func (p project) underTilt() *Session {
	s := p.session()
	s.Resource = "a_controller"
	return s
}

func (p project) applyUnderTilt() error {
	return p.underTilt().Apply(fakeapi.Patience(p.t), "a", ApplyOptions{Workloads: io.Discard})
}

func (p project) lease() string { return p.Names("Lease")[0] }

// inBackground starts a verb, and returns a function that waits for its end, and one that asks for it.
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

func (p project) awaitWatch(ready bool) {
	p.t.Helper()
	readyFile := p.session().dir().WatchReadyFile()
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
	tiltPID = os.Getpid
	fixture.Fails(t, first.applyUnderTilt(), "another Tilt holds provider/a")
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
			tiltPID = func() int { return ended.Process.Pid }
			fixture.Check(p.t, p.applyUnderTilt())
			tiltPID = os.Getppid
		},
		"stopped": func(p project) {
			wait, stop := p.inBackground(p.underTilt().Watch)
			p.awaitWatch(true)
			stop()
			fixture.Check(p.t, wait())
		},
		"killed, with its watch left behind": func(p project) {
			var pid atomic.Int64
			pid.Store(int64(os.Getppid()))
			tiltPID = func() int { return int(pid.Load()) }
			wait, _ := p.inBackground(p.underTilt().Watch)
			p.awaitWatch(true)
			pid.Store(1)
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
	first.inBackground(first.underTilt().Watch)
	first.awaitWatch(true)
	fixture.Fails(t, second.applyUnderTilt(), "another Tilt holds")

	s, client, started := first.underTilt(), first.Client(), make(chan struct{})
	controllerEnded, _ := first.inBackground(func(ctx context.Context) error {
		return s.whileHolding(ctx, client, "a", func(ctx context.Context) error {
			close(started)
			<-ctx.Done()
			return nil
		})
	})
	<-started
	first.Remove(first.lease())
	fixture.Check(t, second.applyUnderTilt())
	fixture.Fails(t, controllerEnded(), "a was stopped: another Tilt holds provider/a", second.dir)
	first.awaitWatch(false)
	fixture.Fails(t, first.applyUnderTilt(), second.dir)
}

func TestTheWatchTellsOfARecreatedCluster(t *testing.T) {
	for name, recreate := range map[string]func(project){
		"at the same address": project.Reset,
		"with other credentials": func(p project) {
			p.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
				fakeapi.Refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "Unauthorized")
				return true
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := twoFolders(t)
			wait, _ := p.inBackground(p.underTilt().Watch)
			p.awaitWatch(true)
			recreate(p)
			fixture.Fails(t, wait(), "the cluster fake was recreated", "restart Tilt")
			p.awaitWatch(false)
		})
	}
}

func TestTheWatchOutlastsASilentCluster(t *testing.T) {
	p, _ := twoFolders(t)
	p.inBackground(p.underTilt().Watch)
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
