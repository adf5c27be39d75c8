package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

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

// Suite runs each test of a package in a process and a network of its own, as many at once as -parallel says.
type Suite struct {
	// Setup runs once before the tests. It builds what they would otherwise each compile at the same time.
	Setup func(context.Context) error
	// Heavy are the tests that need a whole core for minutes. They run one after another, beside the others.
	Heavy []string
}

// Main is the package's TestMain.
func (s Suite) Main(m *testing.M) {
	flag.Parse()
	socket := os.Getenv(isolatedVariable)
	if socket != "" {
		useModuleProxy(socket)
	}
	if socket != "" || testFlag[string]("list") != "" {
		m.Run()
		return
	}

	if err := s.run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// testFlag returns the value of one of the flags of `go test`.
func testFlag[T any](name string) T {
	return flag.Lookup("test." + name).Value.(flag.Getter).Get().(T)
}

func (s Suite) run(ctx context.Context) error {
	listed, err := command.New(os.Args[0], "-test.list=^Test").Output(ctx)
	if err != nil {
		return err
	}
	all := strings.Fields(listed)
	for _, name := range s.Heavy {
		if !slices.Contains(all, name) {
			return fmt.Errorf("%s is listed as heavy, but there is no such test", name)
		}
	}

	selected, err := command.New(os.Args[0], "-test.list="+cmp.Or(testFlag[string]("run"), "^Test")).Output(ctx)
	if err != nil {
		return err
	}
	if selected == "" {
		return errors.New("no test matches -run")
	}

	if err := s.Setup(ctx); err != nil {
		return err
	}
	return s.runSideBySide(ctx, strings.Fields(selected))
}

// runSideBySide runs some tests, and prints each one's output when it has ended.
func (s Suite) runSideBySide(ctx context.Context, names []string) error {
	socket, stopProxy, err := serveModuleProxy()
	if err != nil {
		return err
	}
	defer stopProxy()

	var failures atomic.Int32
	runInTurn := func(names ...string) func() error {
		return func() error {
			for _, name := range names {
				if !runTest(ctx, socket, name) {
					failures.Add(1)
				}
			}
			return nil
		}
	}

	var heavy, light []string
	for _, name := range names {
		if slices.Contains(s.Heavy, name) {
			heavy = append(heavy, name)
		} else {
			light = append(light, name)
		}
	}

	var group errgroup.Group
	group.SetLimit(testFlag[int]("parallel"))
	group.Go(runInTurn(heavy...))
	for _, name := range light {
		group.Go(runInTurn(name))
	}
	if err := group.Wait(); err != nil || failures.Load() == 0 {
		return err
	}
	return fmt.Errorf("%d of %d tests failed", failures.Load(), len(names))
}

// runTest runs one test, and reports whether it has passed. One that is skipped has not.
func runTest(ctx context.Context, socket, name string) bool {
	timeout := "-test.timeout=" + flag.Lookup("test.timeout").Value.String()
	var output bytes.Buffer
	err := isolatedCommand(socket, "-test.v", "-test.run=^"+name+"$", timeout).Stream(ctx, &output)
	fmt.Print(output.String())
	return err == nil && strings.Contains(output.String(), "--- PASS: "+name) && !strings.Contains(output.String(), "--- SKIP")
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
