package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// isolatedVariable is set in a test binary that has a network of its own. It holds the socket of the module proxy.
const isolatedVariable = "TILT_PREPARE_TEST_ISOLATED"

// AsRoot returns a command line that runs as root, with the caller's environment.
func AsRoot(args ...string) []string {
	if os.Geteuid() == 0 {
		return args
	}
	return append([]string{"sudo", "--non-interactive", "--preserve-env", "env", "PATH=" + os.Getenv("PATH")}, args...)
}

// isolatedCommand returns a command that runs this test binary again, in a network namespace that has only loopback.
// The ports that a test listens on then concern nobody else.
func isolatedCommand(proxySocket string, flags ...string) command.Command {
	const script = `ip link set lo up && exec setpriv --reuid=%d --regid=%d --keep-groups "$0" "$@"`
	enter := fmt.Sprintf(script, os.Getuid(), os.Getgid())
	child := command.New(AsRoot(slices.Concat([]string{"unshare", "--net", "sh", "-c", enter, os.Args[0]}, flags)...)...)
	child.Env = []string{isolatedVariable + "=" + proxySocket}
	return child
}

// Isolate runs a benchmark again in a network of its own, and reports whether this is that run. Cluster API's
// controllers listen on all addresses. prefetch runs first, so that the benchmark measures no download.
func Isolate(b *testing.B, prefetch func()) bool {
	b.Helper()
	if socket := os.Getenv(isolatedVariable); socket != "" {
		useModuleProxy(socket)
		return true
	}
	Need(b, "unshare", "setpriv", "ip")
	prefetch()

	socket, stopProxy, err := serveModuleProxy()
	fixture.Check(b, err)
	defer stopProxy()

	var output Log
	child := isolatedCommand(socket, "-test.run=^$", "-test.benchtime=1x", "-test.bench=^"+b.Name()+"$")
	fixture.Check(b, child.Stream(context.Background(), io.MultiWriter(os.Stdout, &output)))
	fixture.Lacks(b, output.String(), "no tests to run")
	return false
}
