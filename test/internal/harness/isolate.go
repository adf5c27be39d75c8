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

const isolatedVariable = "TILT_PREPARE_TEST_ISOLATED"

// AsRoot returns a command line that runs as root, with the caller's environment.
func AsRoot(args ...string) []string {
	if os.Geteuid() == 0 {
		return args
	}
	return append([]string{"sudo", "--non-interactive", "--preserve-env", "env", "PATH=" + os.Getenv("PATH")}, args...)
}

// Isolate runs a test or a benchmark again in a network namespace that has only loopback, and reports whether this is
// that run. Cluster API's controllers listen on all addresses and on fixed ports, which then concern nobody.
// prefetch runs first, while there is a network.
func Isolate(t testing.TB, prefetch func()) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		return true
	}
	Need(t, "unshare", "setpriv", "ip")
	prefetch()

	// Each has a network of its own, and mostly waits.
	if test, isTest := t.(*testing.T); isTest {
		test.Parallel()
	}
	selection := []string{"-test.v", "-test.run=^" + t.Name() + "$"}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		selection = []string{"-test.run=^$", "-test.benchtime=1x", "-test.bench=^" + t.Name() + "$"}
	}
	moduleCache, err := command.New("go", "env", "GOMODCACHE").Output(t.Context())
	fixture.Check(t, err)
	enter := fmt.Sprintf(`ip link set lo up && exec setpriv --reuid=%d --regid=%d --keep-groups "$0" "$@"`, os.Getuid(), os.Getgid())
	child := command.New(AsRoot(slices.Concat([]string{"unshare", "--net", "sh", "-c", enter, os.Args[0]}, selection)...)...)
	// What was fetched has been checked against the checksum database, and is served from where Go keeps it.
	child.Env = []string{isolatedVariable + "=1", "GOPROXY=file://" + moduleCache + "/cache/download", "GONOSUMDB=*"}
	var output Log
	fixture.Check(t, child.Stream(context.Background(), io.MultiWriter(os.Stdout, &output)))
	fixture.Lacks(t, output.String(), "no tests to run")
	return false
}
