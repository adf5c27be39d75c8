package supervisor

import (
	"fmt"
	"net/rpc"
	"net/rpc/jsonrpc"
	"regexp"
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

// command leaves out --continue: the supervisor continues the target itself, once it knows its process ID.
func (d *Delve) command(binary string, args []string) []string {
	return append([]string{
		d.Path, "exec", "--headless", "--accept-multiclient", "--api-version=2", "--listen=" + d.address(),
		fmt.Sprintf("--only-same-user=%t", !d.AnyUser), binary, "--",
	}, args...)
}

// debugger is the supervisor's own connection to Delve, which outlives its target and so must be asked about it.
type debugger struct {
	client *rpc.Client
	target int
	// held is set while the target is stopped by a client, or waits for one.
	held bool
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

// resume runs the target until a client stops it. If it stops at a panic first, nobody is there to look, so it may die and print its trace.
func (d *debugger) resume() {
	for {
		now, err := d.call("Command", struct {
			Name string `json:"name"`
		}{"continue"})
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

// debugged reports whether a client took over the target, whose end is then the user's doing.
func (p *Process) debugged() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.debugger != nil && p.debugger.attended
}

// connect waits for Delve's own word that it listens, so that it never talks to another program on that port.
func (p *Process) connect() *debugger {
	for {
		select {
		case <-p.ended:
			return nil
		case <-time.After(pollInterval):
		}
		if !strings.Contains(p.Tail(), "API server listening at") {
			continue
		}
		client, err := jsonrpc.Dial("tcp", p.config.Delve.address())
		if err != nil {
			continue
		}
		var reply struct{ Pid int }
		if client.Call("RPCServer.ProcessPid", struct{}{}, &reply) == nil && reply.Pid > 1 {
			return &debugger{client: client, target: reply.Pid, held: !p.config.Delve.Continue}
		}
		_ = client.Close()
	}
}

// followTarget keeps track of whether the target runs, is held or has ended.
func (p *Process) followTarget() {
	d := p.connect()
	if d == nil {
		return
	}
	defer d.client.Close()
	fmt.Fprintln(p.watchdog, d.target)
	p.mu.Lock()
	p.debugger = d
	p.mu.Unlock()
	resumed := make(chan struct{})
	go func() {
		if p.config.Delve.Continue {
			d.resume()
		}
		close(resumed)
	}()
	// Only a client or the target's end makes resume return.
	<-resumed
	for {
		now, err := d.call("State", struct{ NonBlocking bool }{true})
		if err != nil {
			if status := regexp.MustCompile(`exited with status (-?\d+)`).FindStringSubmatch(err.Error()); status != nil {
				p.end(fmt.Errorf("the controller ended (exit status %s)", status[1]))
				return
			}
		}
		p.mu.Lock()
		d.held, d.attended = err == nil && !now.Running, d.attended || err == nil
		if now.Pid > 1 && now.Pid != d.target {
			// A client restarted the target.
			d.target = now.Pid
			fmt.Fprintln(p.watchdog, d.target)
		}
		p.mu.Unlock()
		select {
		case <-p.ended:
			return
		case <-time.After(10 * pollInterval):
		}
	}
}
