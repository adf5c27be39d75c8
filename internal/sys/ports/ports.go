// Package ports finds out whether a port of this machine is taken, and by what.
package ports

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
)

// Taken reports whether something listens on a "tcp" or "udp" port. An empty host stands for all addresses.
func Taken(network, host string, port int) bool {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	if network == "udp" {
		socket, err := net.ListenPacket(network, address)
		if err == nil {
			_ = socket.Close()
		}
		return errors.Is(err, syscall.EADDRINUSE)
	}
	listener, err := net.Listen(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return true
	}
	if err == nil {
		_ = listener.Close()
	}
	// Only root may listen on a low port, and macOS lets a listener on all addresses join one on loopback.
	if host == "0.0.0.0" {
		host = ""
	}
	connection, err := net.DialTimeout(network, net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.Itoa(port)), time.Second)
	if err == nil {
		_ = connection.Close()
	}
	return err == nil
}

// Holder is what has taken a port: a container, a process or, if neither can be seen, nothing.
type Holder struct {
	Container string
	Program   string
	PID       int
}

func (h Holder) String() string {
	switch {
	case h.Container != "":
		return "the container " + h.Container
	case h.PID != 0:
		return fmt.Sprintf("%s (process %d)", h.Program, h.PID)
	}
	return "a program that this user cannot see"
}

// FindHolder returns what has taken a port. With an engine, it looks among the containers first.
func FindHolder(ctx context.Context, containers engine.Engine, port int) Holder {
	if containers != "" {
		if name := containers.Publisher(ctx, port); name != "" {
			return Holder{Container: name}
		}
	}
	return cmp.Or(holderInProc(port), holderByLsof(ctx, port))
}

func holderInProc(port int) Holder {
	sockets := map[string]bool{}
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		data, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(data)) {
			const listening, unconnected = "0A", "07"
			fields := strings.Fields(line)
			if len(fields) > 9 && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) && (fields[3] == listening || fields[3] == unconnected) {
				sockets["socket:["+fields[9]+"]"] = true
			}
		}
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); sockets[target] {
			process := filepath.Dir(filepath.Dir(descriptor))
			name, _ := os.ReadFile(filepath.Join(process, "comm"))
			pid, _ := strconv.Atoi(filepath.Base(process))
			return Holder{Program: strings.TrimSpace(string(name)), PID: pid}
		}
	}
	return Holder{}
}

func holderByLsof(ctx context.Context, port int) Holder {
	output, _ := command.New("lsof", "-nP", "-iTCP:"+strconv.Itoa(port), "-sTCP:LISTEN", "-Fpc").Output(ctx)
	var holder Holder
	_, _ = fmt.Sscanf(output, "p%d\nc%s", &holder.PID, &holder.Program) // With no output it stays empty.
	return holder
}
