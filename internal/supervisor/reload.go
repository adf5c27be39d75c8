package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// HasDebugger reports whether a client is attached to Delve.
func (p *Process) HasDebugger() bool { return p.relay != nil && len(p.relay.attached()) > 0 }

// Reload runs the binary that is now at the controller's path under the same Delve, so that the attached debuggers
// keep their connections and breakpoints. between runs while no controller does. If Reload reports false, as it does
// with no debugger attached, the caller must Stop the process and Start another.
func (p *Process) Reload(config Config, between func()) bool {
	p.switching.Lock()
	defer p.switching.Unlock()
	if p.pid() == 0 || !p.HasDebugger() || config.Delve == nil || *config.Delve != *p.config.Delve ||
		config.Binary != p.config.Binary {
		return false
	}
	if !sameElements(config.Env, p.config.Env) {
		fmt.Fprintln(p.config.Log, "The debugger must attach again, since Delve cannot give the controller another environment.")
		return false
	}

	p.mu.Lock()
	p.config.Args, p.config.Check, p.config.Webhooks = config.Args, config.Check, config.Webhooks
	p.mu.Unlock()
	return p.restartTarget(between) == nil
}

// restartForClient starts the controller anew because a client has asked for that. A failure ends the process.
func (p *Process) restartForClient() error {
	p.switching.Lock()
	defer p.switching.Unlock()
	fmt.Fprintln(p.config.Log, "Restarting the controller, as the debugger has asked.")
	err := p.restartTarget(func() {})
	if err != nil {
		p.end(fmt.Errorf("the controller could not be restarted: %w", err))
	}
	return err
}

// adoptNewTarget learns the process that Delve has started for a client, which would otherwise outlive a Stop.
func (p *Process) adoptNewTarget() {
	p.switching.Lock()
	defer p.switching.Unlock()
	pid, err := p.debugger.targetID()
	if old := p.pid(); err == nil && old != 0 && old != pid {
		p.leaveTarget(old, pid)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.target.pid = pid
	}
}

// restartTarget has Delve start the controller anew, and keeps the clients. The caller holds switching.
func (p *Process) restartTarget(between func()) error {
	old := p.pid()
	if old == 0 {
		return p.Cause()
	}

	// The clients can send nothing during the restart, and do not hear of the halt that it needs.
	p.relay.exclusive.Lock()
	defer p.relay.exclusive.Unlock()
	clients := p.relay.attached()
	for _, c := range clients {
		c.mute()
	}

	var pid int
	withoutCode, err := p.debugger.restart(p.config.Args)
	if err == nil {
		pid, err = p.debugger.targetID()
	}
	if err != nil {
		fmt.Fprintf(p.config.Log, "The debugger must attach again, since Delve could not restart the controller: %v\n", err)
		return err
	}
	p.leaveTarget(old, pid)
	between()

	for _, c := range clients {
		withoutCode = append(withoutCode, c.setBreakpointsAgain()...)
	}
	for i, where := range withoutCode {
		if !slices.Contains(withoutCode[:i], where) {
			fmt.Fprintf(p.config.Log, "The breakpoint at %s has no code on its line any more; set it on another.\n", where)
		}
	}

	started := target{pid: pid, isAttended: true}
	if !p.resumeFor(clients) {
		started.held = "stopped in the debugger"
	}
	p.setTarget(started)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.started, p.runsSince, p.hasSettled, p.health = time.Now(), time.Now(), false, health{}
	fmt.Fprintln(p.config.Log, "The debugger stays attached, with its breakpoints.")
	return nil
}

// resumeFor unmutes the clients, of which the first is the most interested, and reports whether the new target runs.
func (p *Process) resumeFor(clients []client) bool {
	// Only one of the clients can be told of the next stop.
	isClients := len(clients) > 0 && clients[0].interest() > watches
	for i, c := range clients {
		c.unmute(isClients && i == 0)
	}

	if isClients {
		p.debugger.awaitRun(func(now state) bool { return now.CurrentThread.BreakPoint.ID != 0 })
	} else if p.config.Delve.Continue {
		p.resume()
	}
	return isClients || p.config.Delve.Continue
}

// leaveTarget ends what Delve's old target started, and gives the watchdog the new one. In a pod those orphans fall to
// the supervisor, which must reap them.
func (p *Process) leaveTarget(old, target int) {
	killGroup(old)
	guardGroups(p.watchdog, p.cmd.Process.Pid, target)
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
