//go:build pod

package pod

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const rounds = 7

func BenchmarkSaveToReconcile(b *testing.B) {
	for _, debugPort := range []int{0, harness.FreePort()} {
		b.Run(fmt.Sprint("debugger=", debugPort != 0), func(b *testing.B) { measureSave(b, debugPort) })
	}
}

func measureSave(b *testing.B, debugPort int) {
	p := harness.New(b, harness.ExampleSettings(debugPort, "")).WithExamples()
	startNode(p, "podman")
	tilt := p.Up()
	tilt.AwaitGreen()
	p.AwaitGateway("first", "10.0.0.0/24", "10.0.0.1")
	gateways := p.Start("kubectl", "get", "addresspool", "first", "--watch", `--output=jsonpath={.status.gateway}{"\n"}`)
	current, err := plan.Read(workdir.Dir(p.Dir).Plan())
	fixture.Check(b, err)

	// go build alone gets a copy of its own, and each edit is unique, so that neither finds its work in Go's cache.
	alone := harness.New(b).WithExamples()
	alone.Env = append(alone.Env, "CGO_ENABLED=0")
	build := append([]string{"go", "build", "-C", "examples/ipam-example", "-o", alone.Path("manager")},
		compile.Flags(current.Provider("ipam-example"))...)
	source := fixture.Read(b, p.Path(harness.NetworkFile))
	timeEdit := func(project *harness.Project, address int, wait func()) time.Duration {
		edited := strings.Replace(source, ".Next()", strings.Repeat(".Next()", address), 1)
		started := time.Now()
		project.Write(harness.NetworkFile, fmt.Sprintf("%s\nfunc init() { println(%d) }\n", edited, started.UnixNano()))
		wait()
		return time.Since(started).Round(10 * time.Millisecond)
	}

	var builds, saves []time.Duration
	for address := 2; address < 2+rounds; address++ {
		builds = append(builds, timeEdit(alone, address, func() { alone.Run(build...) }))
		saves = append(saves, timeEdit(p, address, func() {
			for started := time.Now(); !strings.Contains(gateways.String(), fmt.Sprintf("10.0.0.%d\n", address)); {
				if time.Sleep(5 * time.Millisecond); time.Since(started) > 5*time.Minute {
					b.Fatal("the new code did not reconcile")
				}
			}
		}))
		tilt.AwaitGreen()
	}
	slices.Sort(builds)
	slices.Sort(saves)
	built, saved := builds[rounds/2], saves[rounds/2]
	fmt.Printf("\nin a pod: go build alone %s; save to reconcile %s, which is %s more, %.2f times\n",
		built, saved, saved-built, float64(saved)/float64(built))
}
