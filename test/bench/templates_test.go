//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const manyTemplates, templateRounds = 350, 3

// withTemplates returns the repo of a provider that compiles in a second, with some templates.
func withTemplates(b *testing.B, count int) *harness.Project {
	p := harness.New(b, fixture.Provider("other-a"))
	p.Dir = p.Path("other-a")
	p.Write("go.mod", "module tiny\n\ngo 1.22\n")
	p.Write("main.go", fixture.Read(b, filepath.Join(harness.Checkout(), "test/e2e/testdata/tiny/main.go")))
	for i := range count {
		p.Write(fmt.Sprintf("templates/cluster-template-flavor%03d.yaml", i),
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: '${CLUSTER_NAME}'}, data: {region: '${REGION}'}}\n")
	}
	return p.WithOwnCluster()
}

// starts holds the times until the first build of several starts, from `up` and from Tilt's own start.
type starts struct{ fromUp, fromTilt []time.Duration }

// add runs `up` until the first build starts.
func (s *starts) add(b *testing.B, p *harness.Project) *harness.Tilt {
	started := time.Now()
	tilt := p.StartTilt("tilt-prepare", "up")
	timeOf := func(text string) time.Duration {
		for !strings.Contains(tilt.String(), text) {
			if time.Sleep(5 * time.Millisecond); time.Since(started) > 10*time.Minute {
				b.Fatalf("up did not print %q", text)
			}
		}
		return time.Since(started)
	}

	toTilt, toBuild := timeOf("Tilt started"), timeOf(" build other-a")
	s.fromUp, s.fromTilt = append(s.fromUp, toBuild), append(s.fromTilt, toBuild-toTilt)
	return tilt
}

func BenchmarkTemplates(b *testing.B) {
	bare, full := withTemplates(b, 0), withTemplates(b, manyTemplates)
	var none, many starts
	var tilt *harness.Tilt
	for range templateRounds {
		full.Run("tilt-prepare", "stop")
		none.add(b, bare)
		bare.Run("tilt-prepare", "stop")
		tilt = many.add(b, full)
	}

	// The last loop runs on, until it has all buttons.
	built := time.Now()
	tilt.Await("other-a is ready")
	toReady := time.Since(built)
	full.Exits(0, "tilt-prepare", "status", "--wait", "--timeout=10m")
	toButtons := time.Since(built)

	objects := tilt.Run("get", "uibuttons,cmds", "--output=name") + "\n"
	for i := range manyTemplates {
		for _, button := range []string{"apply", "delete", "kubeconfig"} {
			name := fmt.Sprintf("flavor%03d:%s\n", i, button)
			fixture.Contains(b, objects, "uibutton.tilt.dev/"+name, "cmd.tilt.dev/button-"+name)
		}
	}
	for _, flavor := range []string{"flavor000", "flavor175", "flavor349"} {
		tilt.Expect("Applied ConfigMap default/"+flavor, func() {
			tilt.Press(flavor+":apply", map[string]string{"CLUSTER_NAME": flavor, "REGION": "north"})
		})
	}

	saved := time.Now()
	full.Write("config/default/more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: saved, namespace: default}}")
	full.Exits(0, "tilt-prepare", "status", "--wait", "--timeout=10m")
	toApplied := time.Since(saved)

	show := func(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
	compare := func(from string, none, many time.Duration) {
		fmt.Printf("\nfrom %s to the first build: %s with no templates, %s with %d; %.2f times that",
			from, show(none), show(many), manyTemplates, float64(many)/float64(none))
	}
	compare("up", median(none.fromUp), median(many.fromUp))
	compare("Tilt's start", median(none.fromTilt), median(many.fromTilt))
	fmt.Printf("\nfrom there to ready %s, and to all buttons %s; a saved manifest to ready %s\n",
		show(toReady), show(toButtons), show(toApplied))
}
