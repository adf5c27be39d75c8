package supervisor

import (
	"fmt"
	"io"
	"net/rpc/jsonrpc"
	"regexp"
	"time"
)

const (
	// lookEvery is the longest time between two looks at Delve's target while a client may stop it.
	lookEvery = 100 * time.Millisecond
	// lookAloneEvery is that time while any change of the target is announced.
	lookAloneEvery = 10 * time.Second
)

// target is what is known of the controller under Delve.
type target struct {
	// pid is 0 until Delve has started it.
	pid int
	// held says where a client has stopped it, or that it waits for one. It is "" while it runs.
	held string
	// isAttended is set while a client is attached.
	isAttended bool
}

// Paused says where a debugger holds the controller, or returns "" if it runs.
func (p *Process) Paused() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target.held
}

// PauseChanged gets a value when Paused has another answer. It serves one listener.
func (p *Process) PauseChanged() <-chan struct{} { return p.pauseChanged }

// debugged reports whether a client was attached to the target, whose end is then the user's doing.
func (p *Process) debugged() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target.isAttended
}

// followTarget opens the debug port, and then looks after the target until that or Delve has ended.
func (p *Process) followTarget(delveLog io.ReadCloser) {
	d := &debugger{address: readAddress(delveLog, p.config.Log)}
	var err error
	d.states, err = jsonrpc.Dial("tcp", d.address)
	if err != nil {
		return
	}
	defer d.states.Close()
	pid, err := d.targetID()
	if err != nil {
		return
	}

	guardGroups(p.watchdog, p.cmd.Process.Pid, pid)
	p.mu.Lock()
	p.debugger, p.target.pid, p.runsSince = d, pid, time.Now()
	p.mu.Unlock()
	fmt.Fprintln(p.config.Log, listeningAt+p.config.Delve.address())

	// The first look lets the target go, which a client that is waiting at the port must not forestall.
	if !p.lookAtTarget() {
		return
	}
	go p.relay.serve(d.address, p.config.Delve.AnyUser, p.config.Log)
	for p.lookAtTarget() {
		select {
		case <-p.ended:
			return
		case <-p.relay.news:
		case <-time.After(p.untilNextLook()):
		}
	}
}

// untilNextLook returns how long the target may be left alone. With no client, it either waits for the first or runs in
// the supervisor's name, and both a new client and the end of that run are announced.
func (p *Process) untilNextLook() time.Duration {
	if p.debugged() {
		return lookEvery
	}
	if p.Paused() != "" || p.ownRuns.Load() > 0 {
		return lookAloneEvery
	}
	return lookEvery
}

var exitStatus = regexp.MustCompile(`exited with status (-?\d+)`)

// lookAtTarget asks Delve about the target once, and reports whether that is still there.
func (p *Process) lookAtTarget() bool {
	p.switching.Lock()
	defer p.switching.Unlock()
	now, err := p.debugger.state()
	if err != nil {
		// After any other error Delve is about to end, or a client is about to restart the target.
		status := exitStatus.FindStringSubmatch(err.Error())
		if status != nil {
			p.end(fmt.Errorf("the controller ended (exit status %s)", status[1]))
		}
		return status == nil
	}

	seen := target{pid: p.pid(), isAttended: p.HasDebugger()}
	if seen.pid == 0 {
		return false
	}

	switch {
	case !p.config.Delve.Continue && !p.relay.hasHadClient():
		seen.held = "waiting for a debugger"
	case seen.isAttended && !now.Running && now.CurrentThread.File != "":
		seen.held = "stopped at " + now.CurrentThread.String()
	case seen.isAttended && !now.Running:
		seen.held = "stopped in the debugger"
	}
	p.setTarget(seen)

	if !seen.isAttended && seen.held == "" {
		p.runAlone(now.Running)
	}
	return true
}

func (p *Process) setTarget(seen target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target.held != "" {
		p.runsSince = time.Now()
	}
	if p.target.held != seen.held {
		nudge(p.pauseChanged)
	}
	p.target = seen
}

// runAlone keeps a target running that has no client. Nobody is there to look at a stop, so the breakpoints go, and
// after a panic it may die and print its trace.
func (p *Process) runAlone(isRunning bool) {
	// A client that comes now can send nothing until the target runs.
	p.relay.exclusive.Lock()
	defer p.relay.exclusive.Unlock()
	isAlone, hasBeenLeft := p.relay.takeOver()
	runsUndisturbed := isRunning && !hasBeenLeft
	if !isAlone || runsUndisturbed {
		return
	}

	// What fails here is a target that has ended, which the next look finds, or a breakpoint, which is tried again when
	// it hits.
	_ = p.debugger.clearBreakpoints()
	if now, err := p.debugger.state(); err == nil && !now.Running {
		p.resume()
	}
	if hasBeenLeft {
		fmt.Fprintln(p.config.Log, "The debugger has left, so its breakpoints are gone and the controller runs on.")
	}
}

// resume runs the target in the supervisor's own name.
func (p *Process) resume() {
	stopped := make(chan error, 1)
	p.ownRuns.Add(1)
	go func() {
		stopped <- <-p.debugger.begin("Command", rpcCommand{Name: "continue"}, nil)
		p.ownRuns.Add(-1)
		p.relay.announce()
	}()
	p.debugger.awaitRun(func(state) bool { return len(stopped) > 0 })
}
