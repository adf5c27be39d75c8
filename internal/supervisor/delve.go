package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"strings"
	"time"
)

// Delve says how to run the debugger.
type Delve struct {
	Path string
	// Port is on loopback.
	Port int
	// Continue lets the controller run before a client attaches.
	Continue bool
	// AnyUser admits clients whose user cannot be told, as those of a port forward.
	AnyUser bool
}

func (d *Delve) address() string { return fmt.Sprintf("127.0.0.1:%d", d.Port) }

// listeningAt starts the line in which Delve gives its address.
const listeningAt = "API server listening at: "

// command leaves out --continue: the supervisor continues the target itself, once it knows its process ID. Clients come
// through the relay, so Delve takes any port, and names it in its own log, which is the file descriptor 3.
func (d *Delve) command(binary string, args []string) []string {
	return append([]string{
		d.Path, "exec", "--headless", "--accept-multiclient", "--api-version=2", "--listen=127.0.0.1:0", "--log-dest=3",
		fmt.Sprintf("--only-same-user=%t", !d.AnyUser), binary, "--",
	}, args...)
}

// readAddress returns the address in Delve's own log, or "" if Delve ends first. It passes on the rest of that log.
func readAddress(delveLog io.ReadCloser, log io.Writer) string {
	addresses := make(chan string, 1)
	go func() {
		defer delveLog.Close()
		defer close(addresses)
		for lines := bufio.NewScanner(delveLog); lines.Scan(); {
			if address, found := strings.CutPrefix(lines.Text(), listeningAt); found && len(addresses) == 0 {
				addresses <- address
			} else {
				fmt.Fprintln(log, lines.Text())
			}
		}
	}()
	return <-addresses
}

const (
	// answerPatience is how long Delve may take to answer while its target is stopped.
	answerPatience = 500 * time.Millisecond
	// haltPatience is how long the target may take to halt, or to run again.
	haltPatience = 5 * time.Second
)

// debugger is the supervisor's own client of Delve, which outlives its target and so must be asked about it.
type debugger struct {
	address string
	// states is the connection for the one request that is frequent, and that never holds up the next.
	states *rpc.Client
}

// state is the part of Delve's DebuggerState that matters here.
type state struct {
	Running       bool
	Exited        bool `json:"exited"`
	ExitStatus    int  `json:"exitStatus"`
	CurrentThread struct {
		place
		BreakPoint breakpoint `json:"breakPoint"`
	} `json:"currentThread"`
	// isGuess is set if Delve has not answered.
	isGuess bool
}

// breakpoint is the part of Delve's Breakpoint that matters here.
type breakpoint struct {
	// ID is negative for the breakpoints that Delve sets on panics and fatal errors.
	ID int `json:"id"`
	place
	Addrs    []uint64 `json:"addrs"`
	Disabled bool     `json:"disabled"`
}

// place is a line of source code.
type place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// state asks about the target. Delve answers at once, unless the target starts to run just then. The answer then comes
// only with the next stop, so silence means that it runs.
func (d *debugger) state() (state, error) {
	var reply struct{ State state }
	select {
	case call := <-d.states.Go("RPCServer.State", struct{ NonBlocking bool }{true}, &reply, nil).Done:
		if call.Error == nil && reply.State.Exited {
			return reply.State, fmt.Errorf("has exited with status %d", reply.State.ExitStatus)
		}
		return reply.State, call.Error
	case <-time.After(answerPatience):
		return state{Running: true, isGuess: true}, nil
	}
}

// begin sends a request, and returns the channel for its outcome. Each has a connection of its own, since Delve reads
// nothing more from one whose request waits for the target to stop, not even a halt.
func (d *debugger) begin(method string, request, reply any) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		client, err := jsonrpc.Dial("tcp", d.address)
		if err == nil {
			defer client.Close()
			err = client.Call("RPCServer."+method, request, reply)
		}
		outcome <- err
	}()
	return outcome
}

// call makes a request that Delve answers only while the target is stopped, and halts that for it. One halt may not be
// enough, since a client's command to continue may be queued behind the run that it ends.
func (d *debugger) call(method string, request, reply any) error {
	outcome := d.begin(method, request, reply)
	for deadline := time.Now().Add(haltPatience); ; {
		select {
		case err := <-outcome:
			return err
		case <-time.After(pollInterval):
		}

		// Delve is silent also while it works on the request, which takes seconds for a restart.
		if now, _ := d.state(); !now.Running || now.isGuess || len(outcome) > 0 {
			continue
		}
		if time.Now().After(deadline) {
			return errors.New("the controller does not halt")
		}
		select {
		case <-d.begin("Command", rpcCommand{Name: "halt"}, nil):
		case <-time.After(answerPatience):
		}
	}
}

func (d *debugger) targetID() (int, error) {
	var reply struct{ Pid int }
	if err := d.call("ProcessPid", struct{}{}, &reply); err != nil {
		return 0, err
	}
	if reply.Pid <= 1 {
		return 0, errors.New("there is no target")
	}
	return reply.Pid, nil
}

// breakpoints returns those that clients have set.
func (d *debugger) breakpoints() (set []breakpoint, err error) {
	var reply struct{ Breakpoints []breakpoint }
	if err := d.call("ListBreakpoints", struct{}{}, &reply); err != nil {
		return nil, err
	}

	for _, each := range reply.Breakpoints {
		if each.ID > 0 {
			set = append(set, each)
		}
	}
	return set, nil
}

// clearBreakpoints removes all that clients have left to stop the target, an unfinished step included.
func (d *debugger) clearBreakpoints() error {
	set, err := d.breakpoints()
	for _, each := range set {
		err = errors.Join(err, d.call("ClearBreakpoint", struct{ Id int }{each.ID}, nil))
	}
	return errors.Join(err, d.call("CancelNext", struct{}{}, nil))
}

// restart has Delve kill the target and start it anew, halted. It returns the breakpoints that have no code there.
func (d *debugger) restart(args []string) (withoutCode []place, err error) {
	request := struct {
		ResetArgs bool
		NewArgs   []string
	}{true, args}
	var reply struct {
		DiscardedBreakpoints []struct{ Breakpoint breakpoint }
	}
	if err := d.call("Restart", request, &reply); err != nil {
		return nil, err
	}
	for _, discarded := range reply.DiscardedBreakpoints {
		withoutCode = append(withoutCode, discarded.Breakpoint.place)
	}

	// Delve does not discard one that was set by an expression, as `dlv connect` does, but leaves it with no address.
	kept, err := d.breakpoints()
	for _, each := range kept {
		if len(each.Addrs) == 0 && !each.Disabled {
			withoutCode = append(withoutCode, each.place)
		}
	}
	return withoutCode, err
}

// awaitRun waits until a command to continue has reached the target, which either runs or has stopped again since.
func (d *debugger) awaitRun(hasStoppedAgain func(state) bool) {
	for deadline := time.Now().Add(haltPatience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if now, err := d.state(); err != nil || now.Running || hasStoppedAgain(now) {
			return
		}
	}
}
