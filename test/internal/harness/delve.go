package harness

import (
	"fmt"
	"net/rpc"
	"net/rpc/jsonrpc"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Debugger is a client of Delve's API, as an editor is.
type Debugger struct {
	t          testing.TB
	client     *rpc.Client
	breakpoint int
	// goroutine is the one that stopped.
	goroutine int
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

// BreakAt attaches to a port, sets a breakpoint by path on the line of a file that holds a text, runs trigger, and
// returns once the controller has stopped there.
func BreakAt(t testing.TB, port int, file, text string, trigger func()) *Debugger {
	t.Helper()
	source := fixture.Read(t, file)
	fixture.Contains(t, source, text)
	before, _, _ := strings.Cut(source, text)
	line := strings.Count(before, "\n") + 1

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
	type breakpoint struct {
		ID   int    `json:"id"`
		File string `json:"file"`
		Line int    `json:"line"`
	}
	var created struct{ Breakpoint breakpoint }
	d.call("CreateBreakpoint", struct{ Breakpoint breakpoint }{breakpoint{File: file, Line: line}}, &created)
	d.breakpoint = created.Breakpoint.ID

	var stopped stateReply
	continued := d.client.Go("RPCServer.Command", delveCommand{"continue"}, &stopped, nil)
	trigger()
	fixture.Eventually(t, "the breakpoint hits", func() bool { return len(continued.Done) > 0 })
	fixture.Check(t, (<-continued.Done).Error)
	thread := stopped.State.CurrentThread
	fixture.Equal(t, fmt.Sprint(thread.File, ":", thread.Line), fmt.Sprint(file, ":", line))
	d.goroutine = thread.GoroutineID
	return d
}

func (d *Debugger) call(method string, request, reply any) {
	d.t.Helper()
	fixture.Check(d.t, d.client.Call("RPCServer."+method, request, reply))
}

// Read returns the value of an expression where the controller has stopped.
func (d *Debugger) Read(expression string) string {
	d.t.Helper()
	var request struct {
		Scope struct{ GoroutineID int }
		Expr  string
	}
	request.Scope.GoroutineID, request.Expr = d.goroutine, expression
	var reply struct{ Variable struct{ Value string } }
	d.call("Eval", request, &reply)
	return reply.Variable.Value
}

// Leave clears the breakpoint and lets the controller run on.
func (d *Debugger) Leave() {
	d.t.Helper()
	d.call("ClearBreakpoint", struct{ Id int }{d.breakpoint}, &struct{}{})
	d.client.Go("RPCServer.Command", delveCommand{"continue"}, &stateReply{}, nil)
}
