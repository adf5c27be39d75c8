//go:build bench

package bench

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const rounds = 11

var folders = []string{"core", "bootstrap/kubeadm", "controlplane/kubeadm", "test/infrastructure/docker"}

// scenario is measured once a round, so that a slow spell of the machine hits all alike.
type scenario struct {
	name     string
	dir      string
	before   func(round int)
	commands [][]string
	times    []time.Duration
}

func (s *scenario) run(b *testing.B, round int, wrapper ...string) (stderr string) {
	if s.before != nil {
		s.before(round)
	}
	var log strings.Builder
	started := time.Now()
	for _, args := range s.commands {
		args = slices.Concat(wrapper, args)
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Stderr = s.dir, &log
		if err := cmd.Run(); err != nil {
			b.Fatalf("%s: %v\n%s", s.name, err, log.String())
		}
	}
	if wrapper == nil {
		s.times = append(s.times, time.Since(started))
	}
	return log.String()
}

// peakMiB asks GNU time, because Linux charges a child of this process with this process's own memory.
func (s *scenario) peakMiB(b *testing.B) (peak float64) {
	for round := rounds; round < rounds+3; round++ {
		for line := range strings.Lines(s.run(b, round, "time", "--format=peak %M")) {
			if kib, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(line, "peak "))); err == nil {
				peak = max(peak, float64(kib)/1024)
			}
		}
	}
	return peak
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// copyCheckout gives the copy names of its own, as different providers have.
func copyCheckout(b *testing.B, to, mark string) {
	rename := strings.NewReplacer("cluster.x-k8s.io", mark+"cluster.x-k8s.io", "capi-", mark+"capi-", "capd-", mark+"capd-")
	from := filepath.Join(os.Getenv("CORPUS"), "cluster-api")
	fixture.Check(b, filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fixture.Write(b, to+rename.Replace(strings.TrimPrefix(path, from)), rename.Replace(fixture.Read(b, path)))
		}
		return err
	}))
}

func BenchmarkPrepare(b *testing.B) {
	harness.Need(b, "kustomize", "time")
	b.Run("generated", func(b *testing.B) { measurePrepare(b, generateCheckout) })
	if _, err := os.Stat(filepath.Join(os.Getenv("CORPUS"), "cluster-api")); err != nil {
		fmt.Println("NOT RUN: the same on Cluster API's own manifests. Set CORPUS to a folder that holds cluster-api.")
		return
	}
	b.Run("corpus", func(b *testing.B) { measurePrepare(b, copyCheckout) })
}

// BenchmarkManyObjects tells our share of the time from kustomize's, which grows with the square of the objects.
func BenchmarkManyObjects(b *testing.B) {
	harness.Need(b, "kustomize")
	fmt.Printf("\n%8s %16s %13s %7s\n", "objects", "kustomize build", "tilt-prepare", "ratio")
	for _, count := range []int{1000, 2000} {
		dir := manyObjects(b, count)
		theirs := &scenario{dir: dir, commands: [][]string{{"kustomize", "build", "a/config/default"}}}
		ours := &scenario{dir: dir, commands: [][]string{{harness.Binary(), "--no-cache"}}}
		for round := range 3 {
			theirs.run(b, round)
			ours.run(b, round)
		}
		alone, whole := median(theirs.times).Round(time.Millisecond), median(ours.times).Round(time.Millisecond)
		fmt.Printf("%8d %16s %13s %7.2f\n", count, alone, whole, float64(whole)/float64(alone))
	}
}

func measurePrepare(b *testing.B, writeCheckout func(b *testing.B, to, mark string)) {
	four := fixture.Dir(b, "-- tilt-settings.yaml --\nenable_providers: [kubeadm-bootstrap, kubeadm-control-plane, docker]")
	writeCheckout(b, four, "")
	forty := fixture.Dir(b)
	var names, definitions []string
	for i := range 10 {
		mark := fmt.Sprint("c", i)
		writeCheckout(b, filepath.Join(forty, mark), mark)
		for j, folder := range folders {
			name := fmt.Sprintf("addon-%s-%d", mark, j)
			names, definitions = append(names, name), append(definitions, fmt.Sprintf("%s: {context: %s/%s, image: %[1]s}", name, mark, folder))
		}
	}
	fixture.Write(b, forty+"/tilt-settings.yaml", fmt.Sprintf("enable_core_provider: false\nenable_providers: [%s]\nproviders: {%s}", strings.Join(names, ", "), strings.Join(definitions, ", ")))

	baseline := &scenario{name: "kustomize build, four folders", dir: four}
	for _, folder := range folders {
		baseline.commands = append(baseline.commands, []string{"kustomize", "build", folder + "/config/default"})
	}
	prepare := [][]string{{harness.Binary()}}
	clean := func(dir string) func(int) {
		return func(int) { fixture.Check(b, os.RemoveAll(dir+"/.tiltbuild")) }
	}
	patchFile := four + "/core/config/default/manager_pull_policy.yaml"
	patch := fixture.Read(b, patchFile)
	scenarios := []*scenario{
		baseline,
		{name: "no cache", dir: four, commands: prepare, before: clean(four)},
		{name: "nothing changed", dir: four, commands: prepare},
		{name: "a patch of the core changed", dir: four, commands: prepare, before: func(round int) {
			fixture.Write(b, patchFile, fmt.Sprintf("%s\n  minReadySeconds: %d\n", patch, round+1))
		}},
		{name: "40 providers, no cache", dir: forty, commands: prepare, before: clean(forty)},
		{name: "40 providers, nothing changed", dir: forty, commands: prepare},
	}
	for round := range rounds {
		for _, s := range scenarios {
			s.run(b, round)
		}
	}
	fmt.Printf("\n%-32s %9s %14s %9s\n", "", "median", "times faster", "peak MiB")
	for _, s := range scenarios {
		fmt.Printf("%-32s %9s %14.1f %9.0f\n", s.name, median(s.times).Round(time.Millisecond), float64(median(baseline.times))/float64(median(s.times)), s.peakMiB(b))
	}
	fmt.Printf("40 providers against 4: %.1f times with no cache, %.1f times with nothing changed\n",
		float64(median(scenarios[4].times))/float64(median(scenarios[1].times)), float64(median(scenarios[5].times))/float64(median(scenarios[2].times)))
}
