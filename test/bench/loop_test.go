//go:build bench

package bench

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const loopRounds = 7

func BenchmarkLoop(b *testing.B) {
	for _, debugPort := range []int{0, harness.FreePort()} {
		b.Run(fmt.Sprint("debugger=", debugPort != 0), func(b *testing.B) { measureLoop(b, debugPort) })
	}
}

// until returns how long it takes from an action until Tilt prints a text.
func until(b *testing.B, tilt *harness.Tilt, text string, action func()) time.Duration {
	from, started := len(tilt.String()), time.Now()
	action()
	for !strings.Contains(tilt.String()[from:], text) {
		if time.Sleep(5 * time.Millisecond); time.Since(started) > 5*time.Minute {
			b.Fatalf("Tilt did not print %q", text)
		}
	}
	return time.Since(started)
}

func measureLoop(b *testing.B, debugPort int) {
	p := harness.New(b, harness.ExampleSettings(debugPort, harness.AllowLoopback+"run: host")).WithExamples()
	p.StartCluster()
	tilt := p.Up()
	tilt.AwaitGreen()
	tilt.Stop()
	p.Run("tilt", "down")
	started := time.Now()
	tilt = p.Up()
	fixture.Eventually(b, "Tilt is green", tilt.IsGreen)
	toGreen := time.Since(started)

	// go build alone gets a copy of its own, so that neither side finds the other's work in the build cache.
	alone := harness.New(b).WithExamples()
	source := fixture.Read(b, p.Path(harness.NetworkFile))
	edit := func(project *harness.Project) {
		project.Write(harness.NetworkFile, fmt.Sprintf("%s\nfunc init() { println(%d) }\n", source, time.Now().UnixNano()))
	}
	var builds, reloads, loads []time.Duration
	for round := range loopRounds {
		edit(alone)
		builds = append(builds, measure(b, plainBuild(alone, "ipam-example")).wall)
		reloads = append(reloads, until(b, tilt, "ipam-example is ready", func() { edit(p) }))
		tilt.AwaitGreen()
		until(b, tilt, "Successfully loaded Tiltfile", func() { p.Replace("tilt-settings.yaml", "\n", fmt.Sprintf(" # %d\n", round)) })
		printed := regexp.MustCompile(`Successfully loaded Tiltfile \((.*)\)`).FindAllStringSubmatch(tilt.String(), -1)
		load, err := time.ParseDuration(printed[len(printed)-1][1])
		fixture.Check(b, err)
		loads = append(loads, load)
	}
	show := func(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
	built, reloaded := median(builds), median(reloads)
	fmt.Printf("\nplain go build %s; save to ready %s, %.2f times that\n",
		show(built), show(reloaded), float64(reloaded)/float64(built))
	fmt.Printf("Tiltfile load %s; tilt up to green %s\n", show(median(loads)), show(toGreen))
}
