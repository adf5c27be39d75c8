package status

import (
	"context"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func newLoop(t *testing.T) loop.Loop {
	fixture.OwnState(t)
	return loop.Of(workdir.Dir(t.TempDir()))
}

func begin(t *testing.T, l loop.Loop, resource string) *loop.Reporter {
	step, err := l.BeginStep(t.Context(), resource, "")
	fixture.Check(t, err)
	t.Cleanup(func() { runtime.KeepAlive(step) })
	return step
}

func wasWoken(l loop.Loop, resource string) bool {
	_, err := os.Stat(l.WakeFile(resource))
	return err == nil
}

func TestOnlyANewBinaryAfterAFailureAsksForAnApply(t *testing.T) {
	provider := plan.Provider{Manifests: plan.Manifests{Name: "a"}, Build: &plan.Build{}}
	resources := []plan.Resource{{Name: "a_controller", Update: []string{"apply", "a"}}}
	for name, test := range map[string]struct {
		failure, during, after string
		want                   bool
	}{
		"a save after a failure":  {"it failed", "old", "new", true},
		"a save during a failure": {"it failed", "new", "", true},
		"the same binary":         {"it failed", "old", "old", false},
		"a save after a success":  {"", "old", "new", false},
		"a save during a success": {"", "new", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			fixture.Check(t, l.SetLoad(loop.Load{Providers: []plan.Provider{provider}, Resources: resources}, ""))
			build := func(binary string) {
				fixture.Write(t, l.Dir.ImageBinary("a"), binary)
				WakeDue(l)
			}

			build("old")
			step := begin(t, l, "a_controller")
			step.Using(compile.Installed(l.Dir, &provider))
			build(test.during)
			step.End(test.failure)
			WakeDue(l)
			if test.after != "" {
				build(test.after)
			}
			fixture.Equal(t, wasWoken(l, "a_controller"), test.want)
		})
	}
}

func TestAStartWakesTheOthersThatHaveFailedUnlessItFollowsACrash(t *testing.T) {
	l := newLoop(t)
	var load loop.Load
	for _, name := range []string{"core", "failed", "well"} {
		load.Providers = append(load.Providers, plan.Provider{Manifests: plan.Manifests{Name: name}})
		load.Resources = append(load.Resources, plan.Resource{Name: name, Serve: []string{"run", name}})
	}
	fixture.Check(t, l.SetLoad(load, ""))
	begin(t, l, "failed").End("the core refuses it")
	begin(t, l, "well").Set(loop.Ready, "")
	core := begin(t, l, "core")

	core.Update(func(step *loop.Step) { step.Crashes.Count = 1 })
	core.Succeed()
	WakeDue(l)
	fixture.Equal(t, wasWoken(l, "failed"), false)

	core.Using("a new binary")
	core.Succeed()
	WakeDue(l)
	fixture.Equal(t, []bool{wasWoken(l, "failed"), wasWoken(l, "well")}, []bool{true, false})
}

func TestARetryComesWhenItIsDueUnlessTheStepHasBegunAgain(t *testing.T) {
	l := newLoop(t)
	var load loop.Load
	for resource, delay := range map[string]time.Duration{"due": 0, "later": time.Hour, "begun": 0} {
		load.Resources = append(load.Resources, plan.Resource{Name: resource})
		step := begin(t, l, resource)
		step.RetryAfter(delay)
		step.End("it failed")
	}
	fixture.Check(t, l.SetLoad(load, ""))
	defer begin(t, l, "begun").End("")

	fixture.Equal(t, WakeDue(l).Equal(l.Step("later").RetryAt), true)
	fixture.Equal(t, []bool{wasWoken(l, "due"), wasWoken(l, "later"), wasWoken(l, "begun")}, []bool{true, false, false})
}

func TestTheWakerHearsOfAStepAndKeepsItsTime(t *testing.T) {
	l := newLoop(t)
	fixture.Check(t, l.SetLoad(loop.Load{Resources: []plan.Resource{{Name: "a"}}}, ""))
	ctx, cancel := context.WithCancel(t.Context())
	var waker sync.WaitGroup
	waker.Go(func() { fixture.Check(t, followSteps(ctx, l)) })
	defer waker.Wait()
	defer cancel()

	step := begin(t, l, "a")
	step.RetryAfter(100 * time.Millisecond)
	step.End("it crashed")
	fixture.Eventually(t, "it is woken", func() bool { return wasWoken(l, "a") })
	fixture.Equal(t, time.Now().After(l.Step("a").RetryAt), true)
}

// A second update would come just after `status` has called the loop ready.
func TestWhatTiltUpdatesByItselfIsNotWokenToo(t *testing.T) {
	for digest, want := range map[string]bool{"": true, "of the fixed manifests": false} {
		l := newLoop(t)
		step := begin(t, l, "a_manifests")
		step.Update(func(step *loop.Step) { step.Unprepared = true })
		step.End("the manifests are broken")

		fixture.Check(t, l.SetLoad(loop.Load{
			At:        time.Now().Add(time.Second),
			Providers: []plan.Provider{{Manifests: plan.Manifests{Name: "a"}}},
			Resources: []plan.Resource{{Name: "a_manifests", Update: []string{"apply", "a"}, Digest: digest}},
		}, ""))
		WakeDue(l)
		fixture.Equal(t, wasWoken(l, "a_manifests"), want)
	}
}

func TestAChangedImageIsAppliedOnce(t *testing.T) {
	l := newLoop(t)
	apply := plan.Resource{Name: "a_controller", Update: []string{"apply", "a"}, Image: &plan.Image{}}
	load := loop.Load{
		Providers: []plan.Provider{{Manifests: plan.Manifests{Name: "a"}}},
		Resources: []plan.Resource{{Name: "a_binary", Update: []string{"build", "a"}}, apply},
	}
	isDue := func() bool { return l.IsDue(load, &apply, l.Step(apply.Name)) }

	begin(t, l, apply.Name).End("")
	fixture.Equal(t, isDue(), false)
	begin(t, l, "a_binary").Update(func(step *loop.Step) { step.ImageChanged = time.Now() })
	fixture.Equal(t, isDue(), true)
	begin(t, l, apply.Name).End("")
	fixture.Equal(t, isDue(), false)
}
