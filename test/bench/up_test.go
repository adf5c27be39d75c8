//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func BenchmarkUp(b *testing.B) {
	if !harness.Isolate(b, func() { harness.PrefetchClusterAPI(b, "ipam-example", "kubeadm-bootstrap", "kubeadm-control-plane") }) {
		return
	}
	p := harness.NewClone(b)
	// Most providers' templates use kubeadm, so up runs five controllers.
	p.Write("templates/cluster-template.yaml", "kind: KubeadmControlPlane\n")
	var toCluster, toGreen []time.Duration
	for round := range 6 {
		started := time.Now()
		tilt := p.StartTilt("tilt-prepare", "up", "--debug")
		until(b, tilt, "export KUBECONFIG", func() {})
		cluster := time.Since(started)
		// Asking Tilt all the time would take one of two cores.
		fixture.Eventually(b, "all are ready", func() bool { return strings.Count(tilt.String(), " is ready.") >= 5 })
		fixture.Eventually(b, "Tilt is green", tilt.IsGreen)
		// The first round builds the examples, and creates the cluster.
		if round > 0 {
			toCluster, toGreen = append(toCluster, cluster), append(toGreen, time.Since(started))
		}
		tilt.Stop()
		fixture.Eventually(b, "the cluster has stopped", func() bool { _, err := p.Try("tilt-prepare", "cluster", "stop"); return err == nil })
	}
	fmt.Printf("\nup --debug to green %s, of which the cluster's start %s; %.1f times that start\n",
		median(toGreen).Round(100*time.Millisecond), median(toCluster).Round(100*time.Millisecond),
		float64(median(toGreen))/float64(median(toCluster)))
}
