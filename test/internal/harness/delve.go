package harness

import (
	"fmt"
	"net/rpc"
	"net/rpc/jsonrpc"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Debugger is a client of Delve's JSON-RPC API, as GoLand is. It has one connection and one breakpoint.
type Debugger struct {
	t          testing.TB
	client     *rpc.Client
	breakpoint breakpoint
	// continued is the command that runs the target, and goroutine the one that stopped last.
	continued *rpc.Call
	goroutine int
}

type breakpoint struct {
	ID   int    `json:"id"`
	File string `json:"file"`
	Line int    `json:"line"`
}

type delveCommand struct {
	Name string `json:"name"`
}

type stateReply struct {
	State struct {
		CurrentThread struct {
			File        string
			Line        int
			GoroutineID int
		}
	}
}

// LineOf returns the number of the first line of a file that holds a text.
func LineOf(t testing.TB, file, text string) int {
	t.Helper()
	source := fixture.Read(t, file)
	fixture.Contains(t, source, text)
	before, _, _ := strings.Cut(source, text)
	return strings.Count(before, "\n") + 1
}

// BreakAt attaches to a port, sets a breakpoint by path on the line of a file that holds a text, runs trigger, and
// returns once the controller has stopped there.
func BreakAt(t testing.TB, port int, file, text string, trigger func()) *Debugger {
	t.Helper()
	d := &Debugger{t: t}
	// A port forward accepts a connection before its far end does, so only an answer counts.
	fixture.Eventually(t, "Delve answers", func() bool {
		var err error
		if d.client, err = jsonrpc.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err != nil {
			return false
		}
		return d.client.Call("RPCServer.Command", delveCommand{"halt"}, &stateReply{}) == nil
	})
	t.Cleanup(func() { _ = d.client.Close() })
	request := struct{ Breakpoint breakpoint }{breakpoint{File: file, Line: LineOf(t, file, text)}}
	d.call("CreateBreakpoint", request, &request)
	d.breakpoint = request.Breakpoint
	d.Continue()
	trigger()
	d.AwaitBreakpoint()
	return d
}

// Continue lets the controller run.
func (d *Debugger) Continue() {
	d.continued = d.client.Go("RPCServer.Command", delveCommand{"continue"}, &stateReply{}, nil)
}

// AwaitBreakpoint waits for the answer to Continue, which must be a stop at the breakpoint.
func (d *Debugger) AwaitBreakpoint() {
	d.t.Helper()
	fixture.Eventually(d.t, "the breakpoint hits", func() bool { return len(d.continued.Done) > 0 })
	fixture.Check(d.t, (<-d.continued.Done).Error)
	thread := d.continued.Reply.(*stateReply).State.CurrentThread
	fixture.Equal(d.t, breakpoint{d.breakpoint.ID, thread.File, thread.Line}, d.breakpoint)
	d.goroutine = thread.GoroutineID
}

func (d *Debugger) call(method string, request, reply any) {
	d.t.Helper()
	fixture.Check(d.t, d.client.Call("RPCServer."+method, request, reply))
}

// Read returns the value of an expression where the controller has stopped.
func (d *Debugger) Read(expression string) string {
	d.t.Helper()
	return d.ReadIn("", expression)
}

// ReadIn is Read in the innermost caller whose name holds a text. That function must not be optimised.
func (d *Debugger) ReadIn(function, expression string) string {
	d.t.Helper()
	type frame struct {
		Function struct {
			Name      string
			Optimized bool
		}
	}
	var stack struct{ Locations []frame }
	d.call("Stacktrace", struct{ Id, Depth int }{d.goroutine, 50}, &stack)
	index := slices.IndexFunc(stack.Locations, func(f frame) bool { return strings.Contains(f.Function.Name, function) })
	if index < 0 || stack.Locations[index].Function.Optimized {
		d.t.Fatalf("no caller named %q was built for a debugger: %+v", function, stack.Locations)
	}
	var request struct {
		Scope struct{ GoroutineID, Frame int }
		Expr  string
	}
	request.Scope.GoroutineID, request.Scope.Frame, request.Expr = d.goroutine, index, expression
	var reply struct{ Variable struct{ Value string } }
	d.call("Eval", request, &reply)
	return reply.Variable.Value
}

// Leave closes the connection with no word, as a client that is killed does.
func (d *Debugger) Leave() { _ = d.client.Close() }
