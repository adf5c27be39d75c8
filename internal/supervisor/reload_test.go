package supervisor

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAReloadIsHiddenFromAClientThatWaitsForAStop(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, s session, u user) {
		for range 5 {
			s.reload("--v=2")
		}
		s.stopsAt(u, 10)

		s.await("the new target is known", func() bool { return s.process.pid() == s.target.Process.Pid })
		s.with(func() { fixture.Equal(t, s.starts[4], []string{"--v=2"}) })
		fixture.Lacks(t, s.log(), "The breakpoint")
	})
}

func TestAReloadAtABreakpointTellsAnEditorThatItRuns(t *testing.T) {
	s := startSession(t, true)
	e := attachEditor(s, 10)
	s.stopsAt(e, 10)

	s.reload()
	fixture.Equal(t, e.event().Event, "continued")
	fixture.Equal(t, s.process.Paused(), "")
	s.stopsAt(e, 10)
}

func TestAReloadAtABreakpointKeepsTheNextStopForATerminal(t *testing.T) {
	s := startSession(t, true)
	c := attachTerminal(s, 10)
	s.stopsAt(c, 10)

	t.Log("The stop comes before the command to continue")
	s.reload()
	fixture.Equal(t, s.reach(10), true)
	c.resume()
	fixture.Equal(t, c.stop(), 10)

	t.Log("Any other command halts the controller, since Delve would not answer it")
	s.reload()
	c.call("ListBreakpoints", rpcParams{})
	s.awaitPaused("stopped in the debugger")
	c.resume()
	s.stopsAt(c, 10)
}

func TestAReloadNamesABreakpointWithNoCodeOnce(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, s session, u user) {
		s.with(func() { s.empty = []int{10} })
		s.reload()
		fixture.Equal(t, strings.Count(s.log(), "The breakpoint at /src/main.go:10 has no code"), 1)
		fixture.Equal(t, s.reach(10), false)
	})
}

func TestAnEditorsBreakpointsAreSetAgainInTheNewBinary(t *testing.T) {
	s := startSession(t, true)
	e := attachEditor(s, 10)
	s.with(func() { s.empty = []int{20} })
	s.reload()
	s.stopsAt(e, 10)

	t.Log("The editor moves it to a line that only the next binary but one has, and has one in another program")
	e.setBreakpoint(sourceFile, 20)
	e.setBreakpoint("/src/other.go", 5)
	s.reload()
	fixture.Contains(t, s.log(), "/src/main.go:20")
	fixture.Lacks(t, s.log(), "other.go")

	s.with(func() { s.empty = nil })
	s.reload()
	s.stopsAt(e, 20)
}

func TestAnEditorsRestartHasTheArgumentsOfTheLastReload(t *testing.T) {
	s := startSession(t, true)
	e := attachEditor(s, 10)
	s.reload("--v=2")
	e.restart()
	s.with(func() { fixture.Equal(t, s.starts, [][]string{{"--v=2"}, {"--v=2"}}) })
}

func TestAReloadIsLeftToTheCallerIfNoDebuggerCanStay(t *testing.T) {
	s := startSession(t, true)
	s.await("the target runs", func() bool { return s.run != nil })
	fixture.Equal(t, s.process.Reload(s.config, func() {}), false)

	attachTerminal(s, 10)
	changed := s.config
	changed.Env = []string{"NEW=1"}
	fixture.Equal(t, s.process.Reload(changed, func() {}), false)
	fixture.Contains(t, s.log(), "must attach again", "environment")

	s.with(func() { s.refusal = "could not launch process" })
	fixture.Equal(t, s.process.Reload(s.config, func() {}), false)
	fixture.Contains(t, s.log(), "could not launch process")
}
