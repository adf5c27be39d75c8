package exercise

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestACorrectProviderPassesAndNothingIsLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t, aClusterWithAServer)
	before := w.Names("")
	report := w.exercise()

	fixture.Equal(t, findingsOf(report), "")
	fixture.Equal(t, resultsOf(report), []string{
		"create passed", "nudge passed", "convert skipped", "move passed", "delete passed", "retry passed", "abort passed",
	})
	fixture.Equal(t, report.Verdict(), "No fault was found. 6 of the 8 steps ran.")
	fixture.Equal(t, w.Names(""), before)
	fixture.Equal(t, w.resources(), nil)
	fixture.Equal(t, w.controller.made, 3)
	fixture.Contains(t, w.Log.String(), "up to 5 times")
}

func TestEachMistakeIsFoundByItsStep(t *testing.T) {
	t.Parallel()
	for _, each := range []struct {
		mistake mistake
		step    string
		want    []string
	}{
		{noRequeue, "create", []string{"create: ", "but only once it was annotated"}},
		{ignoresPause, "move", []string{"move: infrastructure-a has updated Server", "status.id", "nothing is written during a pause"}},
		{idOnlyInStatus, "move", []string{"move: the outside resource", "has appeared", "--steps move,delete"}},
		{idOnlyInStatus, "retry", []string{"retry: there are 2 outside resources, and without faults there were 1"}},
		{dropsError, "retry", []string{"retry: ", "but only once it was annotated"}},
		{lateFinalizer, "abort", []string{"abort: the outside resource", "is left", "Repeat    exercise 'a b' --steps abort"}},
		{forgetsMachines, "delete", []string{"delete: the outside resource", "is left"}},
		{keepsFinalizer, "delete", []string{"delete: Server", "example.com/machine", "what is deleted goes"}},
	} {
		t.Run(string(each.mistake), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, aClusterWithAServer)
			w.controller.mistake, w.options.Steps = each.mistake, []string{each.step}
			report := w.exercise()
			fixture.Contains(t, findingsOf(report), each.want...)
			fixture.Contains(t, fmt.Sprint(resultsOf(report)), each.step+" failed")
		})
	}
}

func TestAStepThatCannotRunIsNamed(t *testing.T) {
	t.Parallel()
	reasons := func(w *world) (text string) {
		for _, each := range w.exercise().Steps {
			if each.Result == Skipped {
				text += each.Name + ": " + each.Detail + "\n"
			}
		}
		return text
	}

	w := newWorld(t, aServer)
	fixture.Equal(t, reasons(w), "convert: no kind has a second version\nmove: there is no Cluster among the objects\n")

	w = newWorld(t, aClusterWithAServer)
	w.options.Inventory = command.Command{}
	fixture.Contains(t, reasons(w), "move: without --inventory", "retry: without --inventory", "abort: without --inventory")
	fixture.Equal(t, w.controller.made, 1)

	w = newWorld(t, aClusterWithAServer)
	w.controller.mistake = forgetsMachines
	fixture.Contains(t, reasons(w), "retry: an earlier step has left something behind", "abort: an earlier step")
	fixture.Equal(t, w.controller.made, 1)
}

func TestAProviderThatDoesNothingDoesNotPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t, aClusterWithAServer)
	w.controller.mistake = doesNothing
	_, err := w.try(t.Context())
	fixture.Fails(t, err, "wrote to none of the objects", "--namespace")
	fixture.Equal(t, len(w.Names("Server")), 0)
}

func TestAnInventoryThatFailsIsAnError(t *testing.T) {
	t.Parallel()
	w := newWorld(t, aClusterWithAServer)
	w.options.Inventory = command.New("sh", "-c", `test -z "$(ls "$0")" || { echo expired >&2; exit 3; }`, w.cloud)
	_, err := w.try(t.Context())
	fixture.Fails(t, err, "the inventory has failed", "expired")
	fixture.Equal(t, w.resources(), nil)
}

func TestTheInventorysLinesStayText(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "lines")
	fixture.Write(t, path, "old\ntwin\n")
	i, err := newInventory(t.Context(), command.New("cat", path))
	fixture.Check(t, err)

	fixture.Write(t, path, "twin\r\n\r\n$(touch x) %s\r\ntwin\r\n007")
	lines, err := i.added(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, lines, []string{"$(touch x) %s", "007", "twin"})
}

func TestNoDeadlineRunsWhileADebuggerHoldsAController(t *testing.T) {
	t.Parallel()
	report := status.Report{State: loop.Paused, Providers: []status.Provider{{Name: "a", State: loop.Paused}}}
	var output strings.Builder
	c := &clock{state: func(context.Context) status.Report { return report }, log: &output, patience: time.Hour}

	c.askLoop(t.Context())
	c.advance(t.Context())
	fixture.Equal(t, c.now(), 0)
	fixture.Contains(t, output.String(), "a is paused, so no deadline runs")

	report.Providers[0].State = loop.Ready
	c.askLoop(t.Context())
	c.advance(t.Context())
	fixture.Equal(t, c.now(), tick)
}
