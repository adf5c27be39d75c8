package loop

import (
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/pkg/errors"
)

// IsPortTaken reports whether something listens on a "tcp" or "udp" port. An empty host stands for all addresses.
func IsPortTaken(network, host string, port int) bool {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	if network == "udp" {
		socket, err := net.ListenPacket(network, address)
		if err == nil {
			_ = socket.Close() // Nothing is lost if that fails.
		}
		return errors.Is(err, syscall.EADDRINUSE)
	}
	listener, err := net.Listen(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return true
	}
	if err == nil {
		_ = listener.Close() // Nothing is lost if that fails.
	}
	// Only root may listen on a low port, and macOS lets a listener on all addresses join one on loopback.
	if host == "0.0.0.0" || host == "" {
		address = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	}
	connection, err := net.DialTimeout(network, address, time.Second)
	if err == nil {
		_ = connection.Close() // Nothing is lost if that fails.
	}
	return err == nil
}

// FreePort returns a free TCP port among count from first on, other than the reserved ones, or 0. With a seed, the search
// starts at a place that depends on it, so that two users of one range seldom try the same.
func FreePort(first, count int, seed string, reserved []int) int {
	start := int(crc32.ChecksumIEEE([]byte(seed)))
	for i := range count {
		if port := first + (start+i)%count; !slices.Contains(reserved, port) && !IsPortTaken("tcp", "", port) {
			return port
		}
	}
	return 0
}
