package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/virtual-kubelet/virtual-kubelet/errdefs"
	"github.com/virtual-kubelet/virtual-kubelet/node/api"
	utilexec "k8s.io/utils/exec"
)

// serveKubeletAPI serves exec, logs and port forwards to the API server, and returns the port.
func (n *node) serveKubeletAPI() (int, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(n.network.gateway.String(), "0"))
	if err != nil {
		return 0, err
	}
	handler := api.PodHandler(api.PodHandlerConfig{
		RunInContainer: n.exec, GetContainerLogs: n.logs, PortForward: n.portForward,
		StreamIdleTimeout: time.Hour, StreamCreationTimeout: time.Hour,
	}, false)
	(&httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}).StartTLS()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (n *node) find(namespace, name string) (*pod, *container, error) {
	if p, found := n.pods.Load(namespace + "/" + name); found {
		if c := p.(*pod).running.Load(); c != nil {
			return p.(*pod), c, nil
		}
	}
	return nil, nil, errdefs.NotFoundf("the pod %s/%s has no running container", namespace, name)
}

func (n *node) exec(ctx context.Context, namespace, name, _ string, args []string, streams api.AttachIO) error {
	_, c, err := n.find(namespace, name)
	if err != nil {
		return err
	}
	cmd, err := c.command(ctx, args)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.Stdin(), streams.Stdout(), streams.Stderr()
	err = cmd.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return utilexec.CodeExitError{Err: err, Code: exit.ExitCode()}
	}
	return err
}

func (n *node) portForward(_ context.Context, namespace, name string, port int32, stream io.ReadWriteCloser) error {
	p, _, err := n.find(namespace, name)
	if err != nil {
		return err
	}
	connection, err := p.sandbox.dial(port)
	if err == nil {
		splice(stream, connection)
	}
	return err
}

func (n *node) logs(ctx context.Context, namespace, name, _ string,
	options api.ContainerLogOpts) (io.ReadCloser, error) {
	p, _, err := n.find(namespace, name)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() { _ = writer.CloseWithError(p.log.copyTo(ctx, writer, options)) }()
	return reader, nil
}

// containerLog is what a pod's container has printed.
type containerLog struct {
	mu     sync.Mutex
	lines  []logLine
	closed atomic.Bool
}

type logLine struct {
	time time.Time
	text string
}

func (l *containerLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(data) {
		l.lines = append(l.lines, logLine{time.Now(), string(line)})
	}
	return len(data), nil
}

func (l *containerLog) all() []logLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines
}

// copyTo honours timestamps, and also sinceTime and follow, without which Tilt would show lines twice.
func (l *containerLog) copyTo(ctx context.Context, to io.Writer, options api.ContainerLogOpts) error {
	next := 0
	if options.Tail > 0 {
		next = max(0, len(l.all())-options.Tail)
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		last := !options.Follow || l.closed.Load()
		for lines := l.all(); next < len(lines); next++ {
			if lines[next].time.Before(options.SinceTime) {
				continue
			}
			text := lines[next].text
			if options.Timestamps {
				text = lines[next].time.UTC().Format(time.RFC3339Nano) + " " + text
			}
			if _, err := io.WriteString(to, text); err != nil {
				return err
			}
		}
		if last {
			break
		}
	}
	return nil
}
