package supervisor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// session is a controller under the scripted Delve.
type session struct {
	*scripted
	process *Process
	config  Config
}

func startSession(t *testing.T, continues bool) session {
	d, config := startScripted(t)
	config.Delve.Continue = continues
	process, err := Start(config)
	fixture.Check(t, err)
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return session{d, process, config}
}

func (s session) log() string { return s.config.Log.(*tail).String() }

func (s session) dial() net.Conn {
	connection, err := net.Dial("tcp", s.process.relay.listener.Addr().String())
	fixture.Check(s.t, err)
	fixture.Check(s.t, connection.SetDeadline(time.Now().Add(fixture.Patience())))
	s.t.Cleanup(func() { _ = connection.Close() })
	return connection
}

// reload must keep the debuggers.
func (s session) reload(args ...string) {
	s.t.Helper()
	config := s.config
	config.Args = args
	if !s.process.Reload(config, func() {}) {
		s.t.Fatalf("the reload failed:\n%s", s.log())
	}
}

func (s session) awaitPaused(where string) {
	s.t.Helper()
	fixture.Eventually(s.t, fmt.Sprintf("it is paused at %q", where), func() bool { return s.process.Paused() == where })
}

func (s session) awaitLeft() {
	s.t.Helper()
	fixture.Eventually(s.t, "it has been left", func() bool { return strings.Contains(s.log(), "The debugger has left") })
}

// user is a debugger in either protocol. It attaches with a breakpoint, and lets the controller run.
type user interface {
	resume()
	// stop returns the line of the next stop that the user is told of, which is 0 for a halt.
	stop() int
	restart()
	vanish()
}

var protocols = map[string]func(s session, line int) user{
	"JSON-RPC": func(s session, line int) user { return attachTerminal(s, line) },
	"DAP":      func(s session, line int) user { return attachEditor(s, line) },
}

// inBothProtocols runs a test with a user who has a breakpoint on line 10.
func inBothProtocols(t *testing.T, test func(t *testing.T, s session, u user)) {
	for name, attach := range protocols {
		t.Run(name, func(t *testing.T) {
			s := startSession(t, true)
			test(t, s, attach(s, 10))
		})
	}
}

// terminal speaks JSON-RPC, as `dlv connect` does.
type terminal struct {
	session
	client    *rpc.Client
	continued *rpc.Call
}

func attachTerminal(s session, line int) *terminal {
	c := &terminal{session: s, client: jsonrpc.NewClient(s.dial())}
	c.call("Command", rpcParams{Name: "halt"})
	c.call("CreateBreakpoint", rpcParams{Breakpoint: breakpoint{place: place{sourceFile, line}}, LocExpr: "main.go"})
	c.resume()
	s.await("the target runs", func() bool { return s.run != nil })
	return c
}

func (c *terminal) call(method string, params rpcParams) {
	c.t.Helper()
	fixture.Check(c.t, c.client.Call("RPCServer."+method, params, nil))
}

func (c *terminal) resume() {
	c.continued = c.client.Go("RPCServer.Command", rpcParams{Name: "continue"}, &rpcResult{}, nil)
}

func (c *terminal) stop() int {
	c.t.Helper()
	fixture.Check(c.t, (<-c.continued.Done).Error)
	return c.continued.Reply.(*rpcResult).State.CurrentThread.Line
}

func (c *terminal) restart() {
	c.call("Command", rpcParams{Name: "halt"})
	c.call("Restart", rpcParams{Rebuild: true})
	c.resume()
}

func (c *terminal) vanish() { _ = c.client.Close() }

// editor speaks DAP, as VS Code does.
type editor struct {
	session
	connection net.Conn
	input      *bufio.Reader
	sent       int
	events     []dapMessage
}

func attachEditor(s session, line int) *editor {
	e := &editor{session: s, connection: s.dial()}
	e.input = bufio.NewReader(e.connection)
	e.request("attach", "{}")
	e.setBreakpoint(sourceFile, line)
	e.request("configurationDone", "{}")
	return e
}

func (e *editor) request(command, arguments string) {
	e.t.Helper()
	e.sent++
	writeOwn(e.connection, dapMessage{Seq: e.sent, Type: "request", Command: command, Arguments: []byte(arguments)})
	response := e.read()
	for response.Type != "response" {
		response = e.read()
	}
	fixture.Equal(e.t, fmt.Sprint(response.RequestSeq, *response.Success, response.Message), fmt.Sprint(e.sent, true, ""))
}

func (e *editor) read() dapMessage {
	e.t.Helper()
	_, message, err := readDAP(e.input)
	fixture.Check(e.t, err)
	if message.Type == "event" {
		e.events = append(e.events, message)
	}
	return message
}

func (e *editor) event() (next dapMessage) {
	e.t.Helper()
	if len(e.events) == 0 {
		fixture.Equal(e.t, e.read().Type, "event")
	}
	next, e.events = e.events[0], e.events[1:]
	return next
}

func (e *editor) setBreakpoint(file string, line int) {
	e.request("setBreakpoints", fmt.Sprintf(`{"source": {"path": %q}, "breakpoints": [{"line": %d}]}`, file, line))
}

func (e *editor) stop() int {
	e.t.Helper()
	event := e.event()
	for event.Event != "stopped" {
		event = e.event()
	}
	var where place
	fixture.Check(e.t, json.Unmarshal(event.Body, &where))
	return where.Line
}

func (e *editor) resume()  { e.request("continue", "{}") }
func (e *editor) restart() { e.request("restart", "{}") }
func (e *editor) vanish()  { _ = e.connection.Close() }

// stopsAt has the controller come to a line, which must be the next stop that a user is told of.
func (s session) stopsAt(u user, line int) {
	s.t.Helper()
	fixture.Equal(s.t, s.reach(line), true)
	fixture.Equal(s.t, u.stop(), line)
}

func TestAStopIsPassedOnAndCountsAsPaused(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, s session, u user) {
		s.stopsAt(u, 10)
		s.awaitPaused("stopped at /src/main.go:10")
		fixture.Check(t, s.process.WaitReady(t.Context()))
		fixture.Equal(t, len(s.process.PauseChanged()), 1)
		<-s.process.PauseChanged()

		u.resume()
		s.awaitPaused("")
		fixture.Equal(t, len(s.process.PauseChanged()), 1)
	})
}

func TestDelveIsAskedOftenOnlyWhileAClientIsAttached(t *testing.T) {
	for _, continues := range []bool{true, false} {
		s := startSession(t, continues)
		awaitPause := func(want time.Duration) {
			fixture.Eventually(t, fmt.Sprint("it looks every ", want), func() bool { return s.process.untilNextLook() == want })
		}
		awaitPause(lookAloneEvery)

		c := attachTerminal(s, 10)
		awaitPause(lookEvery)
		c.vanish()
		awaitPause(lookAloneEvery)
	}
}

func TestTheControllerRunsOnWhenTheLastClientVanishes(t *testing.T) {
	t.Run("at a breakpoint", func(t *testing.T) {
		inBothProtocols(t, func(t *testing.T, s session, u user) {
			s.stopsAt(u, 10)
			u.vanish()
			s.awaitLeft()
			fixture.Equal(t, s.reach(10), false)
			fixture.Equal(t, s.process.Paused(), "")
		})
	})
	t.Run("while it runs", func(t *testing.T) {
		inBothProtocols(t, func(t *testing.T, s session, u user) {
			u.vanish()
			s.awaitLeft()
			fixture.Equal(t, s.reach(10), false)
		})
	})
}

func TestACommandThatALeavingClientHasQueuedBlocksNothing(t *testing.T) {
	s := startSession(t, true)
	c := attachTerminal(s, 10)
	c.resume()
	s.await("a second run is queued", func() bool { return s.waiting == 1 })

	c.vanish()
	s.awaitLeft()
	fixture.Equal(t, s.reach(10), false)
}

func TestBreakpointsStayWhileAnyClientDoes(t *testing.T) {
	s := startSession(t, true)
	e := attachEditor(s, 10)
	other := jsonrpc.NewClient(s.dial())
	fixture.Check(t, other.Call("RPCServer.State", rpcParams{NonBlocking: true}, nil))

	fixture.Check(t, other.Close())
	fixture.Eventually(t, "one is left", func() bool { return len(s.process.relay.attached()) == 1 })
	s.stopsAt(e, 10)

	e.request("disconnect", "{}")
	s.awaitLeft()
	fixture.Equal(t, s.reach(10), false)
}

func TestWithoutContinueItWaitsForTheFirstClient(t *testing.T) {
	s := startSession(t, false)
	s.awaitPaused("waiting for a debugger")

	t.Log("A connection that says nothing is no client")
	fixture.Check(t, s.dial().Close())
	fixture.Equal(t, s.process.lookAtTarget(), true)
	s.with(func() { fixture.Equal(t, s.run == nil, true) })

	c := attachTerminal(s, 10)
	s.stopsAt(c, 10)
	c.vanish()
	s.awaitLeft()
	fixture.Equal(t, s.reach(10), false)
}

func TestAPanicEndsTheControllerUnlessAClientIsThere(t *testing.T) {
	t.Run("none has come", func(t *testing.T) {
		s := startSession(t, true)
		s.panics()
		fixture.Fails(t, s.process.Cause(), "exit status 2")
	})
	t.Run("it has left", func(t *testing.T) {
		inBothProtocols(t, func(t *testing.T, s session, u user) {
			u.vanish()
			s.awaitLeft()
			s.panics()
			fixture.Fails(t, s.process.Cause(), "exit status 2")
			fixture.Equal(t, s.process.debugged(), false)
		})
	})
	t.Run("it leaves at the panic", func(t *testing.T) {
		inBothProtocols(t, func(t *testing.T, s session, u user) {
			s.panics()
			s.awaitPaused("stopped at /go/panic.go:1")
			u.vanish()
			fixture.Fails(t, s.process.Cause(), "exit status 2")
		})
	})
}

func TestAClientsRestartKeepsItAttached(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, s session, u user) {
		for range 2 {
			u.restart()
			s.stopsAt(u, 10)
		}
		s.await("the new target is known", func() bool { return len(s.starts) == 2 && s.process.pid() == s.target.Process.Pid })
	})
}

// Delve does not name a target that runs, and this one never stops again.
func TestATargetThatAClientHasRestartedIsEnded(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, s session, u user) {
		u.restart()
		s.await("the new target runs", func() bool { return len(s.starts) == 1 && s.run != nil })
		s.with(func() { fixture.Equal(t, s.process.pid(), s.target.Process.Pid) })
	})
}
