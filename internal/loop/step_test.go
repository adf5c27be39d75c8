package loop

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func wasWoken(l Loop, resource string) bool {
	_, err := os.Stat(l.WakeFile(resource))
	return err == nil
}

func begin(t *testing.T, l Loop, resource string) *Reporter {
	step, err := l.BeginStep(t.Context(), resource, "digest")
	fixture.Check(t, err)
	return step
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
			fixture.OwnState(t)
			l := newFolder(t, "repo")
			fixture.Check(t, l.SetLoad(Load{Providers: []plan.Provider{provider}, Resources: resources}, ""))
			build := func(binary string) {
				fixture.Write(t, l.Dir.ImageBinary("a"), binary)
				fixture.Check(t, l.WakeFailed("a"))
			}

			build("old")
			step := begin(t, l, "a_controller")
			step.Using(compile.Installed(l.Dir, &provider))
			build(test.during)
			step.End(test.failure)
			fixture.Check(t, l.WakeFailed("a"))
			if test.after != "" {
				build(test.after)
			}
			fixture.Equal(t, wasWoken(l, "a_controller"), test.want)
		})
	}
}

func TestAStepTellsOfItsWaitItsFailureAndItsDeath(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	step := begin(t, l, "a")
	fmt.Fprint(step, "Applied one\nWaiting: the CRD is not ")
	fmt.Fprint(step, "established\nmain.go:3: undefined: x\n")
	fixture.Equal(t, l.Step("a").Message, "Waiting: the CRD is not established")

	step.End("it failed")
	fixture.Equal(t, l.Step("a").State, Failed)
	fixture.Contains(t, l.Step("a").Message, "it failed\n", "main.go:3: undefined: x")

	// The system frees the lock of a process that is killed.
	step = begin(t, l, "a")
	step.Set(Ready, "")
	step.unlock()
	fixture.Equal(t, l.Step("a").State, Failed)
	fixture.Contains(t, l.Step("a").Message, "was killed")
}

func TestARetryComesWhenItIsDueUnlessTheStepHasBegunAgain(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	for resource, delay := range map[string]time.Duration{"due": 0, "later": time.Hour, "begun": 0} {
		fixture.Check(t, l.WakeAfter(resource, delay))
	}
	defer begin(t, l, "begun").End("")

	l.WakeDue()
	fixture.Equal(t, []bool{wasWoken(l, "due"), wasWoken(l, "later"), wasWoken(l, "begun")}, []bool{true, false, false})
}

func TestCrashesAreCountedForOneBinary(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	crash := func(binary string) int {
		step := begin(t, l, "a")
		step.Using(binary)
		step.Update(func(step *Step) { step.Crashes.Record(time.Second, true) })
		step.End("it crashed")
		return l.Step("a").Crashes.Count
	}
	fixture.Equal(t, []int{crash("old"), crash("old"), crash("new")}, []int{1, 2, 1})
}

func TestAwaitLoadPassesOverTheLoadsThatAreNotWanted(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	next := map[string]string{"": "first", "first": "second"}

	found := l.AwaitLoad(t.Context(), func(load Load) bool {
		if load.Error != "second" {
			fixture.Check(t, l.SetLoad(Load{Error: next[load.Error]}, ""))
		}
		return load.Error == "second"
	})
	fixture.Equal(t, found.Error, "second")
}

func TestAStartWakesTheOthersThatHaveFailedUnlessItFollowsACrash(t *testing.T) {
	l := newFolder(t, "a")
	var load Load
	for _, name := range []string{"core", "failed", "well"} {
		load.Providers = append(load.Providers, plan.Provider{Manifests: plan.Manifests{Name: name}})
		load.Resources = append(load.Resources, plan.Resource{Name: name, Serve: []string{"run", name}})
	}
	fixture.Check(t, l.SetLoad(load, ""))
	begin(t, l, "failed").End("the core refuses it")
	begin(t, l, "well").Set(Ready, "")
	core := begin(t, l, "core")

	core.Update(func(step *Step) { step.Crashes.Count = 1 })
	fixture.Check(t, core.WakeOthers("core"))
	fixture.Equal(t, wasWoken(l, "failed"), false)

	core.Using("a new binary")
	fixture.Check(t, core.WakeOthers("core"))
	fixture.Equal(t, []bool{wasWoken(l, "failed"), wasWoken(l, "well")}, []bool{true, false})
}
