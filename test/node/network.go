package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// apiPort is where pods reach the API server, on the gateway.
const apiPort = "443"

// network is a bridge, with a network namespace on it for each pod.
type network struct {
	gateway netip.Addr
	bridge  string
	pods    atomic.Int32
}

// ip runs lines of iproute2's ip.
func ip(flags []string, lines ...string) error {
	cmd := exec.Command("ip", append(flags, "-batch", "-")...)
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", lines, err, output)
	}
	return nil
}

func newNetwork(gateway netip.Addr, apiServer string) (*network, error) {
	n := &network{gateway: gateway, bridge: fmt.Sprint("node", gateway.As4()[2])}
	// A bridge with no hardware address of its own would change it as pods come and go.
	err := ip(nil,
		"link add "+n.bridge+" address 02:00:00:00:00:01 type bridge",
		"address add "+gateway.String()+"/24 dev "+n.bridge,
		"link set "+n.bridge+" up")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(gateway.String(), apiPort))
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			fromPod, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			if toServer, err := net.Dial("tcp", apiServer); err == nil {
				go splice(fromPod, toServer)
			}
		}
	}()
	return n, nil
}

// splice copies both ways until either side ends.
func splice(a, b io.ReadWriteCloser) {
	defer a.Close()
	defer b.Close()
	go func() {
		_, _ = io.Copy(b, a)
		_ = b.Close()
	}()
	_, _ = io.Copy(a, b)
}

// sandbox is a pod's network namespace.
type sandbox struct {
	name    string
	address netip.Addr
}

func (n *network) addSandbox() (sandbox, error) {
	address := n.gateway.As4()
	address[3] += byte(n.pods.Add(1))
	s := sandbox{name: fmt.Sprint(n.bridge, "pod", address[3]), address: netip.AddrFrom4(address)}
	return s, errors.Join(
		ip(nil,
			"netns add "+s.name,
			"link add "+s.name+" type veth peer name eth0 netns "+s.name,
			"link set "+s.name+" master "+n.bridge+" up"),
		ip([]string{"-netns", s.name},
			"address add "+s.address.String()+"/24 dev eth0",
			"link set eth0 up",
			"link set lo up"))
}

func (s sandbox) path() string { return "/run/netns/" + s.name }

// dial connects to a port on the pod's own loopback, as a port forward does.
func (s sandbox) dial(port int32) (connection net.Conn, err error) {
	namespace, err := os.Open(s.path())
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread stays locked, so it ends with this goroutine instead of serving others in the wrong namespace.
		runtime.LockOSThread()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			connection, err = net.Dial("tcp4", fmt.Sprint("127.0.0.1:", port))
		}
	}()
	<-done
	return connection, err
}
