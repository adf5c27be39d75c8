//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// BenchmarkControllersOnly compares a cluster's first start as on a Mac with one that builds all of Kubernetes. Each
// has an empty build cache and an empty user cache. The Mac's goes first, so it pays for any module that is missing.
func BenchmarkControllersOnly(b *testing.B) {
	firstStart := func(builds string, variables ...string) time.Duration {
		p := harness.New(b, "-- tilt-settings.yaml --\nmanagement_cluster: embedded\nenable_core_provider: false")
		p.Env = append(append(p.Env, "GOCACHE="+b.TempDir(), "KUBEBUILDER_ASSETS="), variables...)
		defer p.Run("tilt-prepare", "cluster", "stop")
		fixture.Contains(b, p.Run("sh", "-c", "tilt-prepare doctor || true"), "building "+builds)
		return measure(b, p.Command("tilt-prepare", "cluster", "up")).cpu
	}

	some := firstStart("the controllers", append(harness.Mirror(b), harness.BuildControllers)...)
	all := firstStart("Kubernetes", "TILT_PREPARE_TEST_CONTROLLERS=")
	fmt.Printf("\nCPU of a cluster's first start: building all %s; downloading, and building only the controllers %s, %.2f times that (target 0.6)\n",
		all.Round(time.Second), some.Round(time.Second), float64(some)/float64(all))
}
