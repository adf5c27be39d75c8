//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// BenchmarkExercise compares a whole run on Cluster API's in-memory cluster with one plain life of that cluster.
func BenchmarkExercise(b *testing.B) {
	buildKubernetes := func() {
		_, err := embedded.Build(b.Context(), b.Output())
		fixture.Check(b, err)
	}
	if !harness.Isolate(b, buildKubernetes) {
		return
	}

	// Only the providers in a user's folders are exercised, so the two modules become a checkout.
	p := harness.NewClone(b)
	checkout := p.Path("../cluster-api")
	for _, part := range []string{"", "/test"} {
		var module struct{ Dir string }
		printed := p.Exits(0, "go", "mod", "download", "-json", "sigs.k8s.io/cluster-api"+part+"@"+harness.CAPIVersion)
		fixture.Check(b, json.Unmarshal([]byte(printed), &module))
		fixture.Check(b, os.CopyFS(checkout+part, os.DirFS(module.Dir)))
	}
	p.Dir = checkout
	p.Write("tilt-settings.yaml", "management_cluster: embedded\nenable_providers: [docker, kubeadm-bootstrap, kubeadm-control-plane]")
	p.Detach()

	began := time.Now()
	p.Run("tilt-prepare", "template", "apply", "in-memory", "--wait")
	p.Run("tilt-prepare", "template", "delete", "in-memory")
	life := time.Since(began)

	// That backend has nothing outside its process.
	began = time.Now()
	output := p.Run("tilt-prepare", "exercise", "in-memory", "--inventory=true")
	whole := time.Since(began)
	fixture.Contains(b, output, "No fault was found. 8 of the 8 steps ran.")
	fmt.Printf("\n%s\none life %s, exercise %s; %.1f times that life\n", output, life.Round(time.Second), whole.Round(time.Second), float64(whole)/float64(life))
}
