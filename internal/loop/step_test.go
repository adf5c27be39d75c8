package loop

import (
	"fmt"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func begin(t *testing.T, l Loop) *Reporter {
	step, err := l.BeginStep(t.Context(), "a", "digest")
	fixture.Check(t, err)
	return step
}

func TestAStepTellsOfItsWaitItsFailureAndItsDeath(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	step := begin(t, l)
	progress.SayWait(step, "Waiting: the CRD is not established\nIts conditions are empty.")
	fmt.Fprint(step, "Waiting for caches, says the controller\nStill more of its log\nmain.go:3: ")
	fmt.Fprint(step, "undefined: x\n")
	fixture.Equal(t, l.Step("a").Message, "Waiting: the CRD is not established")

	step.End("it failed")
	fixture.Equal(t, l.Step("a").State, Failed)
	fixture.Contains(t, l.Step("a").Message, "it failed\n", "main.go:3: undefined: x")

	// The system frees the lock of a process that is killed.
	step = begin(t, l)
	step.Set(Ready, "")
	step.unlock()
	fixture.Equal(t, l.Step("a").State, Failed)
	fixture.Contains(t, l.Step("a").Message, "was killed")
}

func TestCrashesAreCountedForOneBinary(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	crash := func(binary string) int {
		step := begin(t, l)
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

	found, err := l.AwaitLoad(t.Context(), func(load Load) bool {
		if load.Error != "second" {
			fixture.Check(t, l.SetLoad(Load{Error: next[load.Error]}, ""))
		}
		return load.Error == "second"
	})
	fixture.Check(t, err)
	fixture.Equal(t, found.Error, "second")
}
