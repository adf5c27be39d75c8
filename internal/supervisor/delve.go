package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"regexp"
	"strings"
	"syscall"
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

// debugger is the supervisor's own connection to Delve, which outlives its target and so must be asked about it.
type debugger struct {
	client *rpc.Client
	target int
	// held is set while the target is stopped by a client, or waits for one.
	held bool
	// place is where it is stopped, as FILE:LINE, if Delve has said.
	place string
	// attended is set once a client has taken over the target.
	attended bool
}

// state is the part of Delve's DebuggerState that matters here.
type state struct {
	Pid           int
	Running       bool
	Exited        bool `json:"exited"`
	ExitStatus    int  `json:"exitStatus"`
	CurrentThread struct {
		File       string `json:"file"`
		Line       int    `json:"line"`
		BreakPoint struct {
			// ID is negative for the breakpoints that Delve sets on panics and fatal errors.
			ID int `json:"id"`
		} `json:"breakPoint"`
	} `json:"currentThread"`
}

func (d *debugger) call(method string, request any) (state, error) {
	var reply struct{ State state }
	err := d.client.Call("RPCServer."+method, request, &reply)
	if err == nil && reply.State.Exited {
		err = fmt.Errorf("has exited with status %d", reply.State.ExitStatus)
	}
	return reply.State, err
}

// answerPatience is how long Delve may take to tell of a target that has stopped.
const answerPatience = 500 * time.Millisecond

// ask is call for a request that Delve answers at once, unless the target starts to run just then. The answer then
// comes only with the next stop, so silence means that it runs.
func (d *debugger) ask(method string, request any) (state, error) {
	type answer struct {
		state state
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		now, err := d.call(method, request)
		answered <- answer{now, err}
	}()
	select {
	case got := <-answered:
		return got.state, got.err
	case <-time.After(answerPatience):
		return state{Running: true}, nil
	}
}

func (d *debugger) state() (state, error) { return d.ask("State", struct{ NonBlocking bool }{true}) }

func (d *debugger) targetID() (int, error) {
	var reply struct{ Pid int }
	err := d.client.Call("RPCServer.ProcessPid", struct{}{}, &reply)
	if err == nil && reply.Pid <= 1 {
		err = errors.New("there is no target")
	}
	return reply.Pid, err
}

// resume runs the target until a client stops it. If it stops at a panic first, nobody is there to look, so it may die
// and print its trace.
func (d *debugger) resume() {
	for {
		now, err := d.call("Command", rpcCommand{Name: "continue"})
		if err != nil || now.CurrentThread.BreakPoint.ID >= 0 {
			return
		}
	}
}

func (p *Process) paused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.debugger != nil && p.debugger.held
}

// Paused says where a debugger holds the controller, or returns "" if it runs. It is not attended if the last client has
// left it stopped.
func (p *Process) Paused() (where string, isAttended bool) {
	hasClient := p.HasDebugger()
	p.mu.Lock()
	defer p.mu.Unlock()

	switch d := p.debugger; {
	case d == nil || !d.held:
		return "", false
	case !p.config.Delve.Continue && !p.relay.hasHadClient():
		return "waiting for a debugger", true
	case d.place == "":
		return "stopped in the debugger", hasClient
	default:
		return "stopped at " + d.place, hasClient
	}
}

// debugged reports whether a client took over the target, whose end is then the user's doing.
func (p *Process) debugged() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.debugger != nil && p.debugger.attended
}

// connect reads Delve's address from its log, passes on the rest of that, and opens the debug port. It returns nil if
// Delve ends first.
func (p *Process) connect(delveLog io.ReadCloser) *debugger {
	addresses := make(chan string, 1)
	go func() {
		defer delveLog.Close()
		defer close(addresses)
		for lines := bufio.NewScanner(delveLog); lines.Scan(); {
			if address, found := strings.CutPrefix(lines.Text(), listeningAt); found && len(addresses) == 0 {
				addresses <- address
			} else {
				fmt.Fprintln(p.config.Log, lines.Text())
			}
		}
	}()
	address := <-addresses
	client, err := jsonrpc.Dial("tcp", address)
	if err != nil {
		return nil
	}
	d := &debugger{client: client, held: !p.config.Delve.Continue}
	if d.target, err = d.targetID(); err != nil {
		_ = client.Close()
		return nil
	}
	fmt.Fprintln(p.config.Log, listeningAt+p.config.Delve.address())
	go p.relay.serve(address, p.config.Delve.AnyUser, p.config.Log)
	return d
}

// followTarget keeps track of whether the target runs, is held or has ended.
func (p *Process) followTarget(delveLog io.ReadCloser) {
	d := p.connect(delveLog)
	if d == nil {
		return
	}
	defer d.client.Close()
	fmt.Fprintln(p.watchdog, d.target)
	p.mu.Lock()
	p.debugger = d
	p.mu.Unlock()
	if p.config.Delve.Continue {
		d.resume() // Only a client or the target's end makes it return.
	}
	for p.lookAtTarget(d) {
		select {
		case <-p.ended:
			return
		case <-time.After(10 * pollInterval):
		}
	}
}

// lookAtTarget asks Delve about the target once, and reports whether that is still there.
func (p *Process) lookAtTarget(d *debugger) bool {
	p.switching.Lock()
	defer p.switching.Unlock()
	now, err := d.state()
	if err != nil {
		if status := regexp.MustCompile(`exited with status (-?\d+)`).FindStringSubmatch(err.Error()); status != nil {
			p.end(fmt.Errorf("the controller ended (exit status %s)", status[1]))
			return false
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	d.held, d.attended = err == nil && !now.Running, d.attended || err == nil
	if d.place = ""; now.CurrentThread.File != "" {
		d.place = fmt.Sprintf("%s:%d", now.CurrentThread.File, now.CurrentThread.Line)
	}
	if now.Pid > 1 && now.Pid != d.target && syscall.Kill(d.target, 0) != nil {
		// A client restarted the target. While the old one lives, Delve has only followed it into a child.
		p.leaveTarget(d.target, now.Pid)
		d.target = now.Pid
	}
	return true
}
