package supervisor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// sourceFile is the one file of the scripted controller.
const sourceFile = "/src/main.go"

// scripted stands in for Delve, in both protocols. Its target is a process that sleeps, and the test says what that
// comes to. It has the habits of the real one that the relay must cope with:
//
//   - A run holds a lock that nearly all requests need, and a connection is not read while its request waits for that.
//   - A halt ends only the run that is under way.
//   - A DAP session continues after a halt that it did not ask for.
//   - A restart with a rebuild kills the target, and then fails.
type scripted struct {
	t    *testing.T
	turn sync.Mutex

	mu sync.Mutex
	// run is closed to end the run, and is nil while the target is stopped.
	run    chan struct{}
	target *exec.Cmd
	// at is the breakpoint at which it has stopped, and exit its status once it has ended.
	at          breakpoint
	exit        *int
	breakpoints []scriptedBreakpoint
	lastID      int
	// starts are the arguments of each restart, and empty the lines that have no code after the next.
	starts [][]string
	empty  []int
	// refusal is the error of a restart.
	refusal string
	// waiting counts the runs that are queued behind the current one.
	waiting int
}

type scriptedBreakpoint struct {
	breakpoint
	// isExpression is set for one that a restart keeps even if its line has no code.
	isExpression bool
}

// startScripted returns the Delve, and the configuration that runs it.
func startScripted(t *testing.T) (*scripted, Config) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.Check(t, err)
	d := &scripted{t: t}
	d.with(d.launch)
	t.Cleanup(func() {
		_ = listener.Close()
		d.with(func() { _ = d.target.Process.Kill() })
	})
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go d.serve(connection)
		}
	}()

	path := t.TempDir() + "/dlv"
	program := fmt.Sprintf("#!/bin/sh\necho '%s%s' >&3; exec sleep 600\n", listeningAt, listener.Addr())
	fixture.Check(t, os.WriteFile(path, []byte(program), 0o755))
	return d, Config{Binary: "manager", Log: &tail{}, Delve: &Delve{Path: path, Continue: true}}
}

func (d *scripted) with(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *scripted) launch() {
	target := exec.Command("sleep", "600")
	target.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := target.Start(); err != nil {
		d.t.Error(err)
	}
	d.target, d.at, d.exit = target, breakpoint{}, nil

	go func() {
		_ = target.Wait()
		d.with(func() {
			if d.target == target && d.exit == nil {
				d.exit = new(0)
				d.stop(breakpoint{})
			}
		})
	}()
}

// stop ends the run, if there is one.
func (d *scripted) stop(at breakpoint) {
	if d.run != nil {
		close(d.run)
		d.run, d.at = nil, at
	}
}

// await waits for a condition, which is tested under the lock.
func (d *scripted) await(what string, holds func() bool) {
	d.t.Helper()
	fixture.Eventually(d.t, what, func() (held bool) {
		d.with(func() { held = holds() })
		return held
	})
}

// reach has the target come to a line once it runs, and reports whether a breakpoint stops it there.
func (d *scripted) reach(line int) (stops bool) {
	d.t.Helper()
	d.await("the target runs", func() bool {
		i := slices.IndexFunc(d.breakpoints, func(b scriptedBreakpoint) bool { return b.Line == line && len(b.Addrs) > 0 })
		isRunning := d.run != nil
		if stops = i >= 0; stops {
			d.stop(d.breakpoints[i].breakpoint)
		}
		return isRunning
	})
	return stops
}

// panics stops the target at Delve's own breakpoint, once it runs. It ends if it is continued from there.
func (d *scripted) panics() {
	d.t.Helper()
	d.await("the target runs", func() bool {
		isRunning := d.run != nil
		d.stop(breakpoint{ID: -1, place: place{"/go/panic.go", 1}})
		return isRunning
	})
}

// stateLocked returns the target's state.
func (d *scripted) stateLocked() (now state) {
	if now.Running = d.run != nil; d.exit != nil {
		now.Exited, now.ExitStatus = true, *d.exit
	} else if !now.Running {
		now.CurrentThread.place, now.CurrentThread.BreakPoint = d.at.place, d.at
	}
	return now
}

// resume runs the target until it stops. It calls started once it runs.
func (d *scripted) resume(started func()) (now state) {
	d.with(func() { d.waiting++ })
	d.turn.Lock()
	defer d.turn.Unlock()

	run := make(chan struct{})
	d.with(func() {
		if d.waiting--; d.at.ID < 0 {
			d.exit = new(2)
		}
		if d.run = run; d.exit != nil {
			d.stop(breakpoint{})
		}
	})
	started()

	<-run
	d.with(func() { now = d.stateLocked() })
	return now
}

// whenStopped waits for the end of the run, and then does some work.
func (d *scripted) whenStopped(work func()) {
	d.turn.Lock()
	defer d.turn.Unlock()
	d.with(work)
}

func (d *scripted) halt() {
	d.with(func() { d.stop(breakpoint{}) })
	d.whenStopped(func() {})
}

// set sets a breakpoint, and reports whether its line has code.
func (d *scripted) set(line int, isExpression bool) bool {
	if len(d.starts) > 0 && slices.Contains(d.empty, line) {
		return false
	}
	d.lastID++
	set := breakpoint{ID: d.lastID, place: place{sourceFile, line}, Addrs: []uint64{1}}
	d.breakpoints = append(d.breakpoints, scriptedBreakpoint{set, isExpression})
	return true
}

type discardedBreakpoint struct{ Breakpoint breakpoint }

func (d *scripted) restart(args []string, rebuild bool) (discarded []discardedBreakpoint, problem string) {
	_ = d.target.Process.Kill()
	if rebuild {
		return nil, "cannot rebuild a binary"
	} else if d.refusal != "" {
		return nil, d.refusal
	}
	d.launch()
	d.starts = append(d.starts, args)

	var kept []scriptedBreakpoint
	for _, each := range d.breakpoints {
		if slices.Contains(d.empty, each.Line) {
			each.Addrs = nil
		}
		if each.Addrs != nil || each.isExpression {
			kept = append(kept, each)
		} else {
			discarded = append(discarded, discardedBreakpoint{each.breakpoint})
		}
	}
	d.breakpoints = kept
	return discarded, ""
}

func (d *scripted) serve(connection net.Conn) {
	defer connection.Close()
	input := bufio.NewReader(connection)
	if first, err := input.Peek(1); err == nil && first[0] == 'C' {
		(&scriptedSession{delve: d, output: connection}).serve(input)
	} else {
		d.serveRPC(input, connection)
	}
}

// rpcParams are the parameters of all methods.
type rpcParams struct {
	Name                 string `json:",omitempty"`
	Id                   int    `json:",omitempty"`
	Breakpoint           breakpoint
	LocExpr              string `json:",omitempty"`
	NewArgs              []string
	NonBlocking, Rebuild bool
}

// rpcResult is the result of all methods.
type rpcResult struct {
	State                state
	Pid                  int
	Breakpoints          []scriptedBreakpoint
	DiscardedBreakpoints []discardedBreakpoint
}

func (d *scripted) serveRPC(input io.Reader, output io.Writer) {
	for requests := json.NewDecoder(input); ; {
		var request struct {
			Method string
			Params [1]rpcParams
			ID     json.RawMessage
		}
		if requests.Decode(&request) != nil {
			return
		}

		next := make(chan struct{})
		readOn := sync.OnceFunc(func() { close(next) })
		go func() {
			defer readOn()
			reply := rpcReply{ID: request.ID}
			if result, problem := d.answer(request.Method, request.Params[0], readOn); problem != "" {
				reply.Error, _ = json.Marshal(problem)
			} else {
				reply.Result, _ = json.Marshal(result)
			}
			_ = json.NewEncoder(output).Encode(reply)
		}()
		<-next
	}
}

func (d *scripted) answer(method string, params rpcParams, readOn func()) (result rpcResult, problem string) {
	switch method + " " + params.Name {
	case "RPCServer.State ":
		d.with(func() { result.State = d.stateLocked() })
	case "RPCServer.Command continue":
		result.State = d.resume(readOn)
	case "RPCServer.Command halt":
		d.halt()
	case "RPCServer.ProcessPid ":
		d.whenStopped(func() { result.Pid = d.target.Process.Pid })
	case "RPCServer.CreateBreakpoint ":
		d.whenStopped(func() { d.set(params.Breakpoint.Line, params.LocExpr != "") })
	case "RPCServer.ListBreakpoints ":
		onPanics := scriptedBreakpoint{breakpoint: breakpoint{ID: -1}}
		d.whenStopped(func() { result.Breakpoints = append(slices.Clone(d.breakpoints), onPanics) })
	case "RPCServer.ClearBreakpoint ":
		d.whenStopped(func() {
			d.breakpoints = slices.DeleteFunc(d.breakpoints, func(b scriptedBreakpoint) bool { return b.ID == params.Id })
		})
	case "RPCServer.CancelNext ":
		d.whenStopped(func() {})
	case "RPCServer.Restart ":
		d.whenStopped(func() { result.DiscardedBreakpoints, problem = d.restart(params.NewArgs, params.Rebuild) })
	default:
		problem = "unknown method: " + method
	}
	return result, problem
}

// scriptedSession is one connection in DAP.
type scriptedSession struct {
	delve              *scripted
	output             io.Writer
	wantsHalt, isEnded atomic.Bool
}

func (s *scriptedSession) serve(input *bufio.Reader) {
	defer s.isEnded.Store(true)
	for _, request, err := readDAP(input); err == nil; _, request, err = readDAP(input) {
		response := dapMessage{Type: "response", Command: request.Command, RequestSeq: request.Seq, Success: new(true)}
		switch request.Command {
		case "attach":
			s.delve.halt()
		case "pause":
			s.wantsHalt.Store(true)
			s.delve.halt()
		case "setBreakpoints":
			response.Body = s.setBreakpoints(request.Arguments)
		case "configurationDone", "continue":
			started := make(chan struct{})
			s.wantsHalt.Store(false)
			go s.run(sync.OnceFunc(func() { close(started) }))
			<-started
		case "restart":
			s.delve.halt()
			s.delve.whenStopped(func() { _, response.Message = s.delve.restart(nil, true) })
		}
		if writeOwn(s.output, response); request.Command == "disconnect" {
			return
		}
	}
}

func (s *scriptedSession) run(started func()) {
	now := s.delve.resume(started)
	for !now.Exited && now.CurrentThread.BreakPoint.ID == 0 && !s.wantsHalt.Load() && !s.isEnded.Load() {
		now = s.delve.resume(started)
	}

	// The event needs the lock too, so it can come long after the response to a pause.
	s.delve.whenStopped(func() {})
	line := fmt.Appendf(nil, `{"line": %d}`, now.CurrentThread.Line)
	writeOwn(s.output, dapMessage{Type: "event", Event: "stopped", Body: line})
}

func (s *scriptedSession) setBreakpoints(arguments json.RawMessage) json.RawMessage {
	var asked dapBreakpoints
	_ = json.Unmarshal(arguments, &asked)
	s.delve.whenStopped(func() {
		if asked.Source.Path != sourceFile {
			asked.Breakpoints[0].Message = "could not find file " + asked.Source.Path
			return
		}
		s.delve.breakpoints = nil
		for i, each := range asked.Breakpoints {
			asked.Breakpoints[i].Verified = s.delve.set(each.Line, false)
		}
	})
	body, _ := json.Marshal(asked)
	return body
}
