package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// tiltPatience is how long a new pod waits to be told which binary to run. The image's is out of date after a live
	// update, which only Tilt knows; but Tilt says nothing if there was none, or if it is not running.
	tiltPatience = 20 * time.Second
	// reloadPatience is how long a reload waits for readiness. Tilt runs no other live update meanwhile.
	reloadPatience = 10 * time.Second
)

// startRequest is a request to start, with the way to its client.
type startRequest struct {
	request
	replies chan<- reply
}

// server keeps the container alive whatever the controller does, so that the next save needs no new pod.
type server struct {
	container
	config  Config
	signals chan os.Signal
	starts  chan startRequest
	// waiting is the client that asked for the current start, until it has its reply.
	waiting chan<- reply
	crashes Crashes
	// lastCause and lastLog are those of the last crash.
	lastCause, lastLog string
	// reloaded is the process that runOnce is to go on with, if the last one was reloaded and not stopped.
	reloaded *Process

	mu     sync.Mutex
	status Status
	// ready is the process, from when it is ready until it ends.
	ready *Process
}

func (c container) serve(args []string) error {
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	readyURL := flags.String("ready-url", "", "URL that answers once the controller is ready")
	webhookPort := flags.Int("webhook-port", 0, "port of the controller's webhooks")
	webhookPaths := flags.String("webhook-paths", "", "paths that it must serve there, with spaces between them")
	debug := flags.Bool("debug", false, "run under Delve")
	waitForDebugger := flags.Bool("wait-for-debugger", false, "hold the controller until a client continues it")
	waitForTilt := flags.Bool("wait-for-tilt", false, "give Tilt time to replace the image's binary")
	if err := flags.Parse(args); err != nil {
		return err
	}

	s := &server{
		container: c,
		config:    Config{Binary: c.root + currentPath, Args: flags.Args(), Log: c.stdout},
		signals:   make(chan os.Signal, 4),
		starts:    make(chan startRequest),
	}
	s.config.ReadyURLs = strings.Fields(*readyURL)
	s.config.Webhooks = Webhooks{Paths: strings.Fields(*webhookPaths), Port: func() int { return *webhookPort }}
	if *debug {
		s.config.Delve = &Delve{Path: c.root + "/" + DelveFile, Port: DebugPort, Continue: !*waitForDebugger, AnyUser: true}
	}

	signal.Notify(s.signals,
		syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(s.signals)

	// An earlier container of this pod may have left a binary, and its socket.
	if _, err := os.Stat(s.root + currentPath); err != nil {
		s.config.Binary = c.root + "/" + BinaryFile
	}
	s.status.Binary, _ = FileID(s.config.Binary) // Starting reports a missing binary.
	s.notReady("the controller has not been started")

	_ = os.Remove(c.root + socketPath) // There may be none.
	listener, err := net.Listen("unix", c.root+socketPath)
	if err != nil {
		return err
	}
	defer listener.Close()
	go s.listen(listener)

	if *waitForTilt && s.config.Binary != s.root+currentPath {
		s.logf("waiting up to %s for Tilt, which may have a newer binary than the image", tiltPatience)
		if !s.pause(tiltPatience) {
			return nil
		}
	}
	for s.runOnce() {
	}
	return nil
}

func (s *server) logf(format string, args ...any) {
	fmt.Fprintf(s.stdout, "tilt-supervisor: "+format+"\n", args...)
}

func (s *server) listen(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer connection.Close()
			var r request
			if json.NewDecoder(connection).Decode(&r) != nil {
				return
			}
			replies := make(chan reply, 1)
			if r.Start {
				s.starts <- startRequest{r, replies}
			} else {
				replies <- reply{Status: s.currentStatus()}
			}
			_ = json.NewEncoder(connection).Encode(<-replies) // The other end may have gone.
		}()
	}
}

// currentStatus probes a controller that has been ready again, as the kubelet would.
func (s *server) currentStatus() Status {
	s.mu.Lock()
	status, process := s.status, s.ready
	s.mu.Unlock()
	if process == nil {
		return status
	}

	paused, err := process.Health(context.Background())
	status.Paused = paused
	if err != nil {
		status.Problem, status.IsLasting = err.Error(), errors.As(err, new(LastingError))
	}
	return status
}

func (s *server) notReady(problem string) { s.setStatus(problem, nil) }

func (s *server) setStatus(problem string, ready *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Problem, s.status.CrashLoop, s.ready = problem, ready == nil && s.crashes.isLoop(), ready

	// How far the next try has come says less than why the last one ended.
	if s.status.CrashLoop {
		s.status.Problem = s.lastCause
	}
}

// runOnce runs the newest binary until it ends or is replaced, and reports whether to go on.
func (s *server) runOnce() bool {
	s.notReady(strings.Join(append([]string{"the controller has not answered yet"}, s.config.ReadyURLs...), " at "))
	process, err := s.start()
	if err != nil {
		s.crashes.Record(0, false)
		return s.afterCrash(err, "")
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	answers := make(chan struct{}, 1)
	go func() {
		if process.WaitReady(ctx) == nil {
			answers <- struct{}{}
		}
	}()

	// A controller that has answered is ready once its probation is over. Most have none.
	var answered, ready bool
	var proven <-chan time.Time
	for slow := time.After(reloadPatience); ; {
		select {
		case <-answers:
			trial := s.crashes.TrialOf(process.startedAt())
			answered, proven = true, time.After(time.Until(trial.Until))
			if trial.Reason != "" {
				s.notReady(trial.Reason)
				s.logf("%s", trial.Reason)
			}
		case <-proven:
			ready = true
			s.setStatus("", process)
			s.reply(reply{Message: "The new binary is running."})
		case <-slow:
			s.reply(reply{Message: "The new binary runs but is not ready: " + s.status.Problem})
		case <-process.Ended():
			if !process.debugged() {
				s.crashes.Record(time.Since(process.startedAt()), answered)
			}
			s.stop(process, syscall.SIGTERM)
			return s.afterCrash(process.Cause(), process.Tail())
		case r := <-s.starts:
			if s.accept(r, ready || s.crashes.Count == 0) {
				s.replace(process)
				return true
			}
		case received := <-s.signals:
			if isStop(received) {
				s.stop(process, received.(syscall.Signal))
				return false
			}
			process.Signal(received.(syscall.Signal))
		}
	}
}

// currentConfig returns how to run the newest binary. Delve can restart only the path that it was given, so that is a
// link.
func (s *server) currentConfig() (Config, error) {
	config := s.config
	config.Args = withProfilerFlag(config.Binary, config.Args)
	if config.Delve == nil {
		return config, nil
	}
	config.Binary = s.root + debuggedPath
	_ = os.Remove(config.Binary) // There may be none.
	return config, os.Symlink(s.config.Binary, config.Binary)
}

// start returns the process that runs the newest binary.
func (s *server) start() (process *Process, err error) {
	process, s.reloaded = s.reloaded, nil
	if process != nil {
		return process, nil
	}
	config, err := s.currentConfig()
	if err != nil {
		return nil, err
	}
	return Start(config)
}

// replace ends a process's binary for the newest. It keeps the process if a debugger is attached.
func (s *server) replace(process *Process) {
	started := process.startedAt()
	if s.config.Delve != nil {
		if config, err := s.currentConfig(); err == nil && process.Reload(config, func() { s.releaseLeases(started) }) {
			s.reloaded = process
			return
		}
	}
	s.stop(process, syscall.SIGTERM)
}

// afterCrash waits, longer each time, and reports whether to go on.
func (s *server) afterCrash(cause error, log string) bool {
	s.lastCause, s.lastLog = cause.Error(), log
	delay := s.crashes.RestartDelay()
	s.logf("%v; starting it again in %s, or on the next save", cause, delay)
	s.notReady(cause.Error())
	s.reply(reply{Message: fmt.Sprintf("%s\n%v", log, cause), Failed: true})
	return s.pause(delay)
}

// pause waits with no controller running until the time is up or a start is asked for. It reports whether to go on.
func (s *server) pause(limit time.Duration) bool {
	for over := time.After(limit); ; {
		select {
		case <-over:
			return true
		case r := <-s.starts:
			if s.accept(r, false) {
				return true
			}
		case received := <-s.signals:
			if isStop(received) {
				return false
			}
		}
	}
}

// accept takes a request's binary, and reports whether the controller must start anew. One that runs well with that
// very binary is left alone.
func (s *server) accept(r startRequest, runsWell bool) bool {
	id := s.status.Binary
	if r.Path != "" {
		var err error
		id, err = FileID(r.Path)
		if err == nil && id != s.status.Binary {
			err = os.Rename(r.Path, s.root+currentPath)
		}
		// The file is missing if Tilt has removed it with its source, which leaves the binary as it is.
		if errors.Is(err, os.ErrNotExist) {
			id = s.status.Binary
		} else if err != nil {
			r.replies <- reply{Message: err.Error(), Failed: true}
			return false
		}
		_ = os.Remove(r.Path) // There may be none.
	}
	if id == s.status.Binary && runsWell && !r.Again {
		answer := reply{Message: "That binary is running already."}
		if status := s.currentStatus(); r.Wait && status.IsLasting {
			answer = reply{Message: status.Problem, Failed: true}
		}
		r.replies <- answer
		return false
	}

	// A live update that brings nothing new is no fix, and its failure is what turns the resource red.
	if id == s.status.Binary && r.Wait && s.crashes.isLoop() {
		const format = "%s\n%s\nThe controller keeps crashing, %d times in a row; correct it and save."
		r.replies <- reply{Message: fmt.Sprintf(format, s.lastLog, s.lastCause, s.crashes.Count), Failed: true}
		return false
	}

	if id != s.status.Binary {
		s.config.Binary = s.root + currentPath
	}
	s.reply(reply{Message: "A newer binary has arrived."})
	s.waiting, s.crashes = r.replies, Crashes{}
	s.mu.Lock()
	s.status, s.ready = Status{Binary: id, Problem: "the controller is starting"}, nil
	s.mu.Unlock()
	if !r.Wait {
		s.reply(reply{Message: "The controller is starting."})
	}
	return true
}

func (s *server) reply(answer reply) {
	if s.waiting != nil {
		s.waiting <- answer
		s.waiting = nil
	}
}

func isStop(received os.Signal) bool {
	return received == syscall.SIGTERM || received == syscall.SIGINT
}

// stop ends the controller, reaps the orphans that fall to the container's first process, and frees its leases.
func (s *server) stop(process *Process, signal syscall.Signal) {
	process.Stop(signal)
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			break
		}
	}
	s.releaseLeases(process.startedAt())
}

func (s *server) releaseLeases(since time.Time) {
	if err := releaseOwnLeases(s.root+accountDir, since); err != nil {
		s.logf("the next start may have to wait for a lease: %v", err)
	}
}
