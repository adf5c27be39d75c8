package supervisor

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// relay stands between debuggers and Delve. Delve can restart its target and keep its clients, but they would take the
// halt before that for a stop, and would not be told of the next breakpoint. The relay hides the one, and continues
// the new target in their name.
type relay struct {
	listener net.Listener
	// exclusive is held for writing while the supervisor works on the target, which holds back all that clients send.
	exclusive sync.RWMutex
	// restart starts the controller anew, for a client that asks. restarted is called when a client has had Delve do that.
	restart   func() error
	restarted func()
	// news has a value when the target should be looked at soon.
	news chan struct{}

	mu      sync.Mutex
	clients []client
	// hadClient is set once the first has attached, and isLeft from when one leaves until the supervisor takes over.
	hadClient, isLeft bool
}

// client is one debugger's connection, in one of Delve's two protocols.
type client interface {
	// fromClient and fromDelve pass on one message.
	fromClient(*bufio.Reader) error
	fromDelve(*bufio.Reader) error
	// mute makes the client see no stop from now on, and ends any run of its own that would go on after a halt.
	mute()
	// setBreakpointsAgain sends what the client last asked for to a new target, and returns the lines that have no code.
	setBreakpointsAgain() []place
	// interest says how much the client has to do with running the target.
	interest() interest
	// unmute ends mute. With resume, it runs the target as if the client had asked for that.
	unmute(resume bool)
}

type interest int

const (
	// watches is a client that has never run the target.
	watches interest = iota
	// drives is one that has.
	drives
	// awaitsStop is one that is waiting for it to stop.
	awaitsStop
)

// serve relays each client to Delve's own address, until the listener is closed.
func (r *relay) serve(delve string, anyUser bool, log io.Writer) {
	for {
		outer, err := r.listener.Accept()
		if err != nil {
			return
		}
		if !anyUser && !isSameUser(outer) {
			fmt.Fprintln(log, "Refused a debugger of another user of this machine.")
			_ = outer.Close() // Nothing is lost if that fails.
			continue
		}
		go r.relay(outer, delve)
	}
}

func (r *relay) relay(outer net.Conn, delve string) {
	defer outer.Close()
	requests := bufio.NewReader(outer)
	first, err := requests.Peek(1)
	if err != nil {
		return
	}

	inner, err := net.Dial("tcp", delve)
	if err != nil {
		return
	}
	defer inner.Close()

	// Delve tells the protocols apart in this way too: DAP starts with Content-Length.
	c := newRPCClient(outer, inner, r)
	if first[0] == 'C' {
		c = newDAPClient(outer, inner, r)
	}
	r.update(func() { r.clients, r.hadClient = append(r.clients, c), true })
	r.announce()

	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for replies := bufio.NewReader(inner); c.fromDelve(replies) == nil; {
		}
		_ = outer.Close()                 // Nothing is lost if that fails.
		_, _ = io.Copy(io.Discard, inner) // The other end may have gone.
	}()
	for c.fromClient(requests) == nil {
	}

	// A client's last request is often to continue. Delve closes its end once it has taken that up.
	_ = inner.(*net.TCPConn).CloseWrite()
	waitFor(closed, answerPatience)
	r.update(func() {
		r.clients, r.isLeft = slices.DeleteFunc(r.clients, func(other client) bool { return other == c }), true
	})
	r.announce()
}

// announce has the target looked at soon.
func (r *relay) announce() { nudge(r.news) }

// takeOver reports whether no client is attached and, if so, whether one has left since it last said that.
func (r *relay) takeOver() (isAlone, hasBeenLeft bool) {
	r.update(func() {
		isAlone = len(r.clients) == 0
		if isAlone {
			hasBeenLeft, r.isLeft = r.isLeft, false
		}
	})
	return isAlone, hasBeenLeft
}

func (r *relay) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *relay) hasHadClient() (had bool) {
	r.update(func() { had = r.hadClient })
	return had
}

// attached returns the clients, the most interested first.
func (r *relay) attached() (clients []client) {
	r.update(func() { clients = slices.Clone(r.clients) })
	slices.SortStableFunc(clients, func(a, b client) int { return int(b.interest() - a.interest()) })
	return clients
}

// isSameUser reports whether a connection on loopback comes from this process's user. Like Delve's own check, which
// sees only the relay, it can tell that only on Linux, and elsewhere admits all.
func isSameUser(connection net.Conn) bool {
	if runtime.GOOS != "linux" {
		return true
	}
	// The table has addresses as words in the machine's byte order, which is little-endian wherever Delve runs.
	inTable := func(address net.Addr) string {
		tcp := address.(*net.TCPAddr)
		ip := tcp.IP.To4()
		return fmt.Sprintf("%02X%02X%02X%02X:%04X", ip[3], ip[2], ip[1], ip[0], tcp.Port)
	}
	const localColumn, remoteColumn, userColumn, inodeColumn = 1, 2, 7, 9
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(path) // There is no second one without IPv6.
		for _, line := range strings.Split(string(table), "\n") {
			columns := strings.Fields(line)
			if len(columns) > inodeColumn && strings.HasSuffix(columns[localColumn], inTable(connection.RemoteAddr())) &&
				strings.HasSuffix(columns[remoteColumn], inTable(connection.LocalAddr())) {
				// A socket that was closed is listed as root's, with no inode.
				return columns[userColumn] == strconv.Itoa(os.Getuid()) && columns[inodeColumn] != "0"
			}
		}
	}
	return false
}
