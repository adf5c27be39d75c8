//go:build bench

package bench

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// cost is the time that commands took, on the clock and on all cores together.
type cost struct{ wall, cpu time.Duration }

// measure runs commands at the same time.
func measure(b *testing.B, commands ...command.Command) cost {
	childrenCPU := func() time.Duration {
		var usage syscall.Rusage
		fixture.Check(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	started, before := time.Now(), childrenCPU()
	var group errgroup.Group
	for _, cmd := range commands {
		group.Go(func() error {
			_, err := cmd.Output(b.Context())
			return err
		})
	}
	fixture.Check(b, group.Wait())
	return cost{time.Since(started), childrenCPU() - before}
}

// plainBuild returns `go build` as a user types it in an example's folder.
func plainBuild(p *harness.Project, example string) command.Command {
	cmd := p.Command("go", "build")
	cmd.Dir = p.Path("examples/" + example)
	return cmd
}

var threeProviders = []string{"ipam-example", "other-greeter", "other-third"}

// coldProject returns three providers that share their dependencies, with an empty build cache.
func coldProject(b *testing.B) *harness.Project {
	p := harness.New(b, `
-- tilt-settings.yaml --
provider_repos: [examples/ipam-example, examples/other-greeter]
enable_providers: [ipam-example, other-greeter, other-third]
enable_core_provider: false
run: host
providers:
  other-third: {context: examples/other-third, image: other-third, apply_provider_yaml: false}
  ipam-example: {generate: {command: "true", paths: [api]}}
debug: {}
`).WithExamples()
	fixture.Check(b, os.CopyFS(p.Path("examples/other-third"), os.DirFS(p.Path("examples/other-greeter"))))
	p.Env = append(p.Env, "GOCACHE="+b.TempDir())
	p.Run("go", "-C", "examples", "mod", "download")
	return p
}

func BenchmarkFirstBuilds(b *testing.B) {
	harness.Need(b, "dlv")
	p := coldProject(b)
	var inSequence time.Duration
	for _, name := range threeProviders {
		inSequence += measure(b, plainBuild(p, name)).cpu
	}
	build := p.Command("tilt-prepare", "build", "ipam-example")
	p.Replace("tilt-settings.yaml", "debug: {}", "debug: {ipam-example: {port: 30001}}")
	some := measure(b, build).wall
	p.Replace("tilt-settings.yaml", "port:", "all_packages: true, port:")
	all := measure(b, build).wall
	fmt.Printf("\nfirst debug build after plain go build %s; with all_packages %s; %.1f times faster\n",
		some.Round(100*time.Millisecond), all.Round(100*time.Millisecond), float64(all)/float64(some))

	p = coldProject(b)
	var builds []command.Command
	for _, name := range threeProviders {
		builds = append(builds, p.Command("tilt-prepare", "build", name))
	}
	atOnce := measure(b, builds...).cpu
	fmt.Printf("CPU of three cold providers: go build in sequence %s; started at once %s, %.2f times that\n",
		inSequence.Round(time.Second), atOnce.Round(time.Second), float64(atOnce)/float64(inSequence))
}
