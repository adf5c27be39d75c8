//go:build bench

package bench

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// Each Cluster has this many Machines, each with a machine of its provider, and this many lines in the log.
const (
	machinesEach = 10
	linesEach    = 200
)

// BenchmarkInspect measures `why` and `logs` for one Cluster among 25, and among 250.
func BenchmarkInspect(b *testing.B) {
	harness.Need(b, "time")
	var scenarios []*scenario
	for _, clusters := range []int{25, 250} {
		p := withClusters(b, clusters)
		fixture.Contains(b, p.Run("tilt-prepare", "why", "c-7", "--output=json"), "AMachine c-7-0 is not ready", `"more": 9`, `"count": 20`)
		fixture.Equal(b, strings.Count(p.Run("tilt-prepare", "logs", "--cluster-name=c-7"), "no quota"), linesEach)
		for _, args := range [][]string{{"why", "c-7"}, {"logs", "--cluster-name=c-7"}} {
			command := append(append(append([]string{"env"}, p.Env...), harness.Binary()), args...)
			scenarios = append(scenarios, &scenario{name: args[0], dir: p.Dir, commands: [][]string{command}})
		}
	}
	for round := range rounds {
		for _, s := range scenarios {
			s.run(b, round)
		}
	}

	fmt.Printf("\n%-6s %12s %13s %6s %18s\n", "", "25 Clusters", "250 Clusters", "ratio", "peak MiB of each")
	for i, few := range scenarios[:2] {
		many := scenarios[2+i]
		fmt.Printf("%-6s %12s %13s %6.1f %13.0f %4.0f\n", few.name, median(few.times).Round(time.Millisecond),
			median(many.times).Round(time.Millisecond), float64(median(many.times))/float64(median(few.times)), few.peakMiB(b), many.peakMiB(b))
	}
}

// withClusters returns a project whose embedded cluster has some stuck Clusters, and whose log has their lines.
func withClusters(b *testing.B, clusters int) *harness.Project {
	const core, infrastructure = "cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"
	crds := fixture.CRD("Cluster", core, "v1beta2") + fixture.CRD("Machine", core, "v1beta2") + fixture.CRD("AMachine", infrastructure, "v1")
	p := harness.New(b, fixture.Provider("other-a"), fixture.Settings("management_cluster: embedded", "other-a")).WithOwnCluster()
	p.Write("other-a/config/default/more.yaml", crds)
	p.Run("tilt-prepare", "cluster", "up")
	b.Setenv("XDG_STATE_HOME", p.Run("printenv", "XDG_STATE_HOME"))
	l := loop.Of(workdir.Dir(p.Run("pwd", "-P")))
	client, err := kube.ConnectTo(l.ClusterDir()+"/kubeconfig", plan.EmbeddedContext, io.Discard)
	fixture.Check(b, err)

	objects := crds
	for c := range clusters {
		objects += fmt.Sprintf("---\n{apiVersion: %s/v1beta2, kind: Cluster, metadata: {name: c-%d, namespace: default}}\n", core, c)
		for m := range machinesEach {
			metadata := fmt.Sprintf("metadata: {name: c-%d-%d, namespace: default, labels: {%s/cluster-name: c-%[1]d}}", c, m, core)
			objects += fmt.Sprintf("---\n{apiVersion: %s/v1beta2, kind: Machine, %s, spec: {infrastructureRef: {apiGroup: %s, kind: AMachine, name: c-%d-%d}}}\n"+
				"---\n{apiVersion: %[3]s/v1, kind: AMachine, %[2]s}\n", core, metadata, infrastructure, c, m)
		}
	}
	var creates errgroup.Group
	creates.SetLimit(8)
	for _, o := range fakeapi.Objects(b, objects) {
		creates.Go(func() error { _, err := client.Apply(b.Context(), o); return err })
	}
	fixture.Check(b, creates.Wait())

	log := logs.Store(l.ControllerLog("other-a"), &redact.Secrets{}, io.Discard)
	defer log.Close()
	for i := range clusters * linesEach {
		fmt.Fprintf(log, `I0102 03:04:05.000006 1 a.go:1] "Waiting" controller="amachine" controllerKind="AMachine" AMachine="default/c-%d-%d" `+
			`namespace="default" name="c-%[1]d-%[2]d" reconcileID="%036[3]d" Cluster="default/c-%[1]d" err="no quota"`+"\n", i%clusters, i/clusters%machinesEach, i)
	}
	return p
}
