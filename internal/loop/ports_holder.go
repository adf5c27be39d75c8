package loop

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	psnet "github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// PortHolder is what has taken a port: a container, a process or, if neither can be seen, nothing.
type PortHolder struct {
	Container string
	Program   string
	PID       int
}

func (h PortHolder) String() string {
	switch {
	case h.Container != "":
		return "the container " + h.Container
	case h.PID != 0:
		return fmt.Sprintf("%s (process %d)", h.Program, h.PID)
	}
	return "a program that this user cannot see"
}

// FindPortHolder returns what has taken a port. With an engine, it looks among the containers first.
func FindPortHolder(ctx context.Context, containers command.Engine, port int) PortHolder {
	if containers != "" {
		if name := containers.Publisher(ctx, port); name != "" {
			return PortHolder{Container: name}
		}
	}
	sockets, _ := psnet.ConnectionsWithContext(ctx, "inet") // The system may keep that from this user.
	for _, socket := range sockets {
		if int(socket.Laddr.Port) == port && socket.Raddr.Port == 0 && socket.Pid != 0 {
			name, _ := (&process.Process{Pid: socket.Pid}).NameWithContext(ctx) // The system may keep that from this user.
			return PortHolder{Program: name, PID: int(socket.Pid)}
		}
	}
	return PortHolder{}
}

// ListeningPorts returns the TCP addresses on which a process listens, in the order of their ports.
func ListeningPorts(ctx context.Context, pid int) []netip.AddrPort {
	sockets, _ := psnet.ConnectionsPidWithContext(ctx, "tcp", int32(pid)) // The system may keep that from this user.
	var addresses []netip.AddrPort
	for _, socket := range sockets {
		if socket.Status == "LISTEN" {
			ip, _ := netip.ParseAddr(socket.Laddr.IP)
			addresses = append(addresses, netip.AddrPortFrom(ip, uint16(socket.Laddr.Port)))
		}
	}
	slices.SortFunc(addresses, func(a, b netip.AddrPort) int { return cmp.Compare(a.Port(), b.Port()) })
	return addresses
}
