package harness

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// Suite runs each test of a package in a process and a network of its own, as many at once as -parallel says.
type Suite struct {
	// Setup runs once before the tests. It builds what they would otherwise each compile at the same time.
	Setup func(context.Context) error
	// Heavy are the tests that need a whole core for minutes. One runs at a time beside the others, and
	// two once those have all begun. List the longest first, so that none runs alone for long at the end.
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

// runSideBySide runs some tests, and prints each one's output when it has ended. That of a failure comes
// last, where a log that is cut short still has it.
func (s Suite) runSideBySide(ctx context.Context, names []string) error {
	socket, stopProxy, err := serveModuleProxy()
	if err != nil {
		return err
	}
	defer stopProxy()

	light := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(s.Heavy, name) })
	heavy := make(chan string, len(s.Heavy))
	for _, name := range s.Heavy {
		if slices.Contains(names, name) {
			heavy <- name
		}
	}
	close(heavy)

	failures := make(chan string, len(names))
	run := func(name string) {
		output, hasPassed := runTest(ctx, socket, name)
		if !hasPassed {
			failures <- output
			output = name + " has failed. Its output is at the end.\n"
		}
		fmt.Print(output)
	}
	runHeavy := func() error {
		for name := range heavy {
			run(name)
		}
		return nil
	}

	var group errgroup.Group
	group.SetLimit(testFlag[int]("parallel"))
	group.Go(runHeavy)
	for _, name := range light {
		group.Go(func() error {
			run(name)
			return nil
		})
	}
	group.Go(runHeavy)
	if err := group.Wait(); err != nil || len(failures) == 0 {
		return err
	}

	failed := len(failures)
	for range failed {
		fmt.Print(<-failures)
	}
	return fmt.Errorf("%d of %d tests failed", failed, len(names))
}

// runTest runs one test, and reports whether it has passed. One that is skipped has not.
func runTest(ctx context.Context, socket, name string) (_ string, hasPassed bool) {
	timeout := "-test.timeout=" + flag.Lookup("test.timeout").Value.String()
	var output bytes.Buffer
	err := isolatedCommand(socket, "-test.v", "-test.run=^"+name+"$", timeout).Stream(ctx, &output)
	return output.String(), err == nil && strings.Contains(output.String(), "--- PASS: "+name) && !strings.Contains(output.String(), "--- SKIP")
}
