package supervisor

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"
)

// haltPatience is how long the target may take to halt, or to run again.
const haltPatience = 3 * time.Second

// HasDebugger reports whether a client is attached to Delve.
func (p *Process) HasDebugger() bool { return p.relay != nil && len(p.relay.attached()) > 0 }

// Reload runs the binary that is now at the controller's path under the same Delve, so that the attached debuggers
// keep their connections and breakpoints. between runs while no controller does. If Reload reports false, as it does
// with no debugger attached, the caller must Stop the process and Start another.
func (p *Process) Reload(config Config, between func()) bool {
	p.switching.Lock()
	defer p.switching.Unlock()
	old := p.pid()
	if old == 0 || p.relay == nil || config.Delve == nil || *config.Delve != *p.config.Delve ||
		config.Binary != p.config.Binary || !sameElements(config.Env, p.config.Env) {
		return false
	}

	// The clients can send nothing during the restart, and do not hear of the halt that it needs.
	p.relay.restarting.Lock()
	defer p.relay.restarting.Unlock()
	clients := p.relay.attached()
	if len(clients) == 0 {
		return false
	}
	for _, c := range clients {
		c.mute()
	}

	d := p.debugger
	target, err := d.restart(config.Args, p.config.Log)
	if err != nil {
		fmt.Fprintf(p.config.Log, "The debugger must attach again, since Delve could not restart the controller: %v\n", err)
		return false
	}
	p.leaveTarget(old, target)
	between()

	// Only one of the clients can be told of the next stop.
	resumer := clients[0]
	isClients := resumer.interest() > watches
	slices.Reverse(clients)
	for _, c := range clients {
		c.unmute(isClients && c == resumer)
	}
	if !isClients && config.Delve.Continue {
		go d.resume()
	}
	resumed := isClients || config.Delve.Continue
	if resumed {
		d.waitUntilRunning()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	d.target, d.held, p.started, p.config.Check = target, !resumed, time.Now(), config.Check
	fmt.Fprintln(p.config.Log, "The debugger stays attached, with its breakpoints.")
	return true
}

// leaveTarget ends what Delve's old target started, and gives the watchdog the new one. In a pod those orphans fall to
// the supervisor, which must reap them.
func (p *Process) leaveTarget(old, target int) {
	killGroup(old)
	fmt.Fprintln(p.watchdog, target)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		pid, err := syscall.Wait4(-old, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid <= 0 {
			time.Sleep(pollInterval)
		}
	}
}

func sameElements(a, b []string) bool {
	a, b = slices.Clone(a), slices.Clone(b)
	slices.Sort(a)
	slices.Sort(b)
	return slices.Equal(a, b)
}

// restart has Delve kill the target and start it anew, halted, and returns the new one's process ID.
func (d *debugger) restart(args []string, log io.Writer) (int, error) {
	// Another client's command to continue may be queued behind the one that a halt ends.
	for deadline := time.Now().Add(haltPatience); ; {
		if _, err := d.ask("Command", rpcCommand{Name: "halt"}); err != nil {
			return 0, err
		}
		time.Sleep(pollInterval)
		if now, err := d.state(); err == nil && !now.Running {
			break
		} else if time.Now().After(deadline) {
			return 0, errors.Join(errors.New("it does not halt"), err)
		}
	}
	request := struct {
		ResetArgs bool
		NewArgs   []string
	}{true, args}
	var reply struct {
		DiscardedBreakpoints []struct {
			Breakpoint struct {
				File string `json:"file"`
				Line int    `json:"line"`
			}
			Reason string
		}
	}
	if err := d.client.Call("RPCServer.Restart", request, &reply); err != nil {
		return 0, err
	}
	for _, lost := range reply.DiscardedBreakpoints {
		fmt.Fprintf(log, "The breakpoint at %s:%d is gone: %s\n", lost.Breakpoint.File, lost.Breakpoint.Line, lost.Reason)
	}
	return d.targetID()
}

// waitUntilRunning waits until a command to continue has reached the new target, which may have stopped again since.
func (d *debugger) waitUntilRunning() {
	for deadline := time.Now().Add(haltPatience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if now, err := d.state(); err != nil || now.Running || now.CurrentThread.BreakPoint.ID != 0 {
			return
		}
	}
}
