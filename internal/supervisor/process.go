// Package supervisor runs a controller, under Delve if asked, and ends it without leaving an orphan.
// It uses the standard library alone, because its source is compiled for the cluster's nodes on the user's machine.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pollInterval = 10 * time.Millisecond
	// stopGrace is how long a controller gets to release its lease and finish its work.
	stopGrace = 5 * time.Second
)

// Config says how to run a controller.
type Config struct {
	Binary string
	Args   []string
	// Env is the whole environment, or nil for this process's.
	Env []string
	Dir string
	Log io.Writer
	// ReadyURLs must all answer: http and https ones with success, and tcp ones by accepting a connection.
	ReadyURLs []string
	// Check, if it is set, decides instead whether the controller with a process ID is ready.
	Check func(ctx context.Context, pid int) error
	// Webhooks are asked for once the controller is ready.
	Webhooks Webhooks
	// Delve is set to run under the debugger.
	Delve *Delve
}

// Webhooks are the paths that a controller must serve over HTTPS.
type Webhooks struct {
	Paths []string
	// Port returns their port, which may show only once the controller runs.
	Port func() int
}

// Process is a running controller.
type Process struct {
	config  Config
	cmd     *exec.Cmd
	tail    *tail
	started time.Time
	// reaped is closed when the child, which is Delve when debugging, has been waited for.
	reaped chan struct{}
	// watchdog kills the process groups of the child and of Delve's target, also when this process is killed.
	watchdog *Watchdog

	endOnce sync.Once
	ended   chan struct{}
	cause   error

	// relay is set under Delve, and switching is held while the supervisor looks at the target or restarts it.
	relay     *relay
	switching sync.Mutex
	// ownRuns counts the supervisor's commands to continue that Delve has yet to answer.
	ownRuns      atomic.Int32
	pauseChanged chan struct{}

	// mu also guards started and config, which a reload changes.
	mu       sync.Mutex
	debugger *debugger
	target   target
	health   health
	// runsSince is when the controller was last let go, and hasSettled is set once its start is taken to be over.
	runsSince  time.Time
	hasSettled bool
}

// Start starts the controller in a process group of its own.
func Start(config Config) (*Process, error) {
	p := &Process{config: config, tail: &tail{}, started: time.Now(), reaped: make(chan struct{}), ended: make(chan struct{})}
	p.runsSince, p.pauseChanged = p.started, make(chan struct{}, 1)
	args := append([]string{config.Binary}, config.Args...)
	if config.Delve != nil {
		args = config.Delve.command(config.Binary, config.Args)
	}
	p.cmd = exec.Command(args[0], args[1:]...)
	output := io.MultiWriter(p.tail, config.Log)
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = config.Env, config.Dir, output, output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.WaitDelay = 200 * time.Millisecond

	// The debug port is the relay's. Delve's own log, which comes through a pipe, names the port behind it.
	var delveLog, delvesEnd *os.File
	if config.Delve != nil {
		listener, err := net.Listen("tcp", config.Delve.address())
		if err != nil {
			return nil, err
		}
		p.relay = &relay{listener: listener, restart: p.restartForClient, restarted: p.adoptNewTarget, news: make(chan struct{}, 1)}
		delveLog, delvesEnd, err = os.Pipe()
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		defer delvesEnd.Close()
		p.cmd.ExtraFiles = []*os.File{delvesEnd}
	}

	// The watchdog comes first, so that the controller is never long without it.
	p.watchdog = startGroupWatchdog()
	if err := p.cmd.Start(); err != nil {
		p.release()
		_ = delveLog.Close() // It may be nil.
		return nil, err
	}
	guardGroups(p.watchdog, p.cmd.Process.Pid)

	go func() {
		_ = p.cmd.Wait() // ProcessState tells more.
		close(p.reaped)
		if config.Delve != nil {
			p.end(fmt.Errorf("the debugger ended (%v)", p.cmd.ProcessState))
		}
		p.end(fmt.Errorf("the controller ended (%v)", p.cmd.ProcessState))
	}()
	if config.Delve != nil {
		go p.followTarget(delveLog)
	}
	return p, nil
}

func (p *Process) end(cause error) {
	p.endOnce.Do(func() {
		p.cause = cause
		close(p.ended)
	})
}

// Ended is closed when the controller has ended. Stop must still be called.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Cause says why the controller ended, once it has.
func (p *Process) Cause() error {
	<-p.ended
	return p.cause
}

// Tail returns the end of the controller's log.
func (p *Process) Tail() string { return p.tail.String() }

// Signal sends a signal to the controller, not to Delve.
func (p *Process) Signal(signal syscall.Signal) {
	if pid := p.pid(); pid != 0 {
		_ = syscall.Kill(pid, signal) // It may have ended.
	}
}

// Child returns the ID of the process that was started: the controller, or the Delve that it cannot run without.
func (p *Process) Child() int { return p.cmd.Process.Pid }

func (p *Process) pid() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.ended:
		return 0
	default:
	}
	if p.config.Delve == nil {
		return p.cmd.Process.Pid
	}
	return p.target.pid
}

// Stop ends the controller, Delve and all that they started: by the given signal if it can, else by force.
func (p *Process) Stop(signal syscall.Signal) {
	target := p.pid()
	if target != 0 && p.Paused() == "" {
		p.Signal(signal)
		waitFor(p.ended, stopGrace)
	}
	if target != 0 {
		killGroup(target)
	}
	if p.config.Delve != nil {
		_ = p.cmd.Process.Signal(os.Interrupt) // It may have ended.
		waitFor(p.reaped, time.Second)
	}
	killGroup(p.cmd.Process.Pid)
	<-p.reaped
	p.release()
}

// release closes the debug port, and has the watchdog kill what is left.
func (p *Process) release() {
	if p.relay != nil {
		_ = p.relay.listener.Close() // Nothing is lost if that fails.
	}
	p.watchdog.Fire()
}

// startedAt returns when the running binary was started.
func (p *Process) startedAt() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.started
}

func killGroup(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGKILL) // It may have ended.
}

// nudge gives a channel a value, unless it has one.
func nudge(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func waitFor(event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-time.After(limit):
	}
}

// tail keeps the end of a log.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data...)
	t.data = t.data[max(0, len(t.data)-8<<10):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
