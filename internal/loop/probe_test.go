package loop

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAProbeSucceedsOnceAndTheNextWaitsForAChange(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	probe := func() error {
		args := l.Probe("a")
		return exec.CommandContext(t.Context(), args[0], args[1:]...).Run()
	}
	step := begin(t, l)
	fixture.Fails(t, probe(), "exit status 1")

	for name, change := range map[string]func(){
		"it no longer answers": func() { step.Set(Starting, "") },
		"it is killed":         func() { fixture.Check(t, step.pipe.Close()) },
	} {
		t.Log(name)
		step.Set(Starting, "")
		step.Set(Ready, "")
		fixture.Check(t, probe())

		next := make(chan error, 1)
		go func() { next <- probe() }()
		step.Set(Paused, "main.go:3")
		select {
		case err := <-next:
			t.Fatalf("the probe ended with %v while nothing changed", err)
		case <-time.After(50 * time.Millisecond):
		}

		change()
		fixture.Fails(t, <-next, "exit status 1")
		fixture.Fails(t, probe(), "exit status 1")
	}

	t.Log("With no pipe, the file decides")
	step.Set(Starting, "")
	step.Set(Ready, "")
	fixture.Check(t, os.Remove(l.readyPipe("a")))
	fixture.Check(t, probe())
	step.End("")
	fixture.Fails(t, probe(), "exit status 1")
}
