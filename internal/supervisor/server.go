package supervisor

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	reloadTimeout   = 2 * time.Minute
	maxRestartDelay = 30 * time.Second
	crashLoopAfter  = 3
	reloadedMessage = "The new binary is running."
)

// Main is the program that runs in the pod. It returns the exit code.
func Main(args []string) int {
	err := errors.New("usage: tilt-supervisor serve [flags] -- ARGS | reload | ready")
	switch {
	case len(args) == 0:
	case args[0] == "serve":
		err = serve(args[1:])
	case args[0] == "reload":
		err = requestReload()
	case args[0] == "ready":
		_, err = os.Stat(readyPath)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tilt-supervisor:", err)
		return 1
	}
	return 0
}

func requestReload() error {
	// Tilt updates a new container the moment it runs, which may be before the supervisor listens.
	connection, err := net.Dial("unix", socketPath)
	for deadline := time.Now().Add(5 * time.Second); err != nil && time.Now().Before(deadline); time.Sleep(pollInterval) {
		connection, err = net.Dial("unix", socketPath)
	}
	if err != nil {
		return err
	}
	defer connection.Close()
	reply, err := io.ReadAll(connection)
	if err != nil {
		return err
	}
	if text := strings.TrimSpace(string(reply)); text != reloadedMessage {
		return errors.New("the reload failed\n" + text)
	}
	fmt.Println(reloadedMessage)
	return nil
}

// server keeps the container alive whatever the controller does, so that the next save needs no new pod.
type server struct {
	config  Config
	signals chan os.Signal
	reloads chan net.Conn
	// waiting is the client that asked for the current start, until it has its answer.
	waiting net.Conn
	crashes int
}

func serve(args []string) error {
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	readyURL := flags.String("ready-url", "", "URL that answers once the controller is ready")
	debug := flags.Bool("debug", false, "run under Delve")
	wait := flags.Bool("wait-for-debugger", false, "hold the controller until a client continues it")
	if err := flags.Parse(args); err != nil {
		return err
	}
	s := &server{
		config:  Config{Args: flags.Args(), Log: os.Stdout, ReadyURLs: strings.Fields(*readyURL)},
		signals: make(chan os.Signal, 4),
		reloads: make(chan net.Conn),
	}
	if *debug {
		s.config.Delve = &Delve{Path: "/" + DelveFile, Port: DebugPort, Continue: !*wait, AnyUser: true}
	}
	signal.Notify(s.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	_ = os.Remove(socketPath) // Left by an earlier container of this pod.
	listener, err := net.Listen("unix", socketPath)
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			s.reloads <- connection
		}
	}()
	for s.runOnce() {
	}
	return nil
}

// runOnce runs the newest binary until it ends or is replaced, and reports whether to go on.
func (s *server) runOnce() bool {
	_ = os.Remove(readyPath)
	if s.waiting != nil {
		// Only now is the incoming file known to be whole.
		if err := os.Rename(IncomingPath, currentPath); err != nil && !errors.Is(err, os.ErrNotExist) {
			s.answer(err.Error())
		}
	}
	s.config.Binary = currentPath
	if _, err := os.Stat(currentPath); err != nil {
		s.config.Binary = "/" + BinaryFile
	}
	config := s.config
	config.Args = withProfilerFlag(config.Binary, config.Args)
	process, err := Start(config)
	if err != nil {
		return s.afterCrash(err, "")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ready := make(chan struct{})
	go func(done chan<- struct{}) {
		if process.WaitReady(ctx) == nil {
			close(done)
		}
	}(ready)
	tooLong := time.After(reloadTimeout)
	for {
		select {
		case <-ready:
			ready, s.crashes = nil, 0
			if err := os.WriteFile(readyPath, nil, 0o644); err != nil {
				s.answer(err.Error())
			}
			s.answer(reloadedMessage)
		case <-tooLong:
			s.answer(fmt.Sprintf("%s\nthe controller is not ready after %s", process.Tail(), reloadTimeout))
		case <-process.Ended():
			stop(process, syscall.SIGTERM)
			return s.afterCrash(process.Cause(), process.Tail())
		case client := <-s.reloads:
			s.accept(client)
			stop(process, syscall.SIGTERM)
			return true
		case received := <-s.signals:
			if isStop(received) {
				stop(process, received.(syscall.Signal))
				return false
			}
			process.Signal(received.(syscall.Signal))
		}
	}
}

// afterCrash waits, longer each time as the kubelet would, and reports whether to go on.
func (s *server) afterCrash(cause error, log string) bool {
	_ = os.Remove(readyPath)
	s.answer(fmt.Sprintf("%s\n%v", log, cause))
	delay := min(time.Second<<min(s.crashes, 5), maxRestartDelay)
	fmt.Printf("tilt-supervisor: %v; starting it again in %s, or on the next save\n", cause, delay)
	if s.crashes++; s.crashes >= crashLoopAfter {
		fmt.Println(CrashLoopMessage)
	}
	select {
	case <-time.After(delay):
	case client := <-s.reloads:
		s.accept(client)
	case received := <-s.signals:
		return !isStop(received)
	}
	return true
}

func (s *server) accept(client net.Conn) {
	s.answer("a newer binary arrived first")
	s.waiting, s.crashes = client, 0
}

func (s *server) answer(text string) {
	if s.waiting != nil {
		fmt.Fprintln(s.waiting, text)
		_ = s.waiting.Close()
		s.waiting = nil
	}
}

func isStop(received os.Signal) bool {
	return received == syscall.SIGTERM || received == syscall.SIGINT
}

// stop also reaps the orphans that fall to the container's first process.
func stop(process *Process, signal syscall.Signal) {
	process.Stop(signal)
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
