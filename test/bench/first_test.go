//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// newcomersProvider uses controller-runtime and Cluster API's util packages as real providers do, and kubeadm in its template.
const newcomersProvider = `
-- a/go.mod --
module example.com/a

go 1.26.0

require (
	golang.org/x/net v0.56.0
	sigs.k8s.io/cluster-api ` + harness.CAPIVersion + `
)
-- a/templates/cluster-template.yaml --
kind: KubeadmControlPlane
-- a/main.go --
package main

import (
	"flag"
	"log"

	_ "k8s.io/component-base/logs/api/v1"
	_ "sigs.k8s.io/cluster-api/api/core/v1beta2"
	_ "sigs.k8s.io/cluster-api/util"
	_ "sigs.k8s.io/cluster-api/util/annotations"
	_ "sigs.k8s.io/cluster-api/util/conditions"
	_ "sigs.k8s.io/cluster-api/util/flags"
	_ "sigs.k8s.io/cluster-api/util/patch"
	_ "sigs.k8s.io/cluster-api/util/predicates"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

func main() {
	var options ctrl.Options
	flag.StringVar(&options.HealthProbeBindAddress, "health-addr", "", "")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-addr", "", "")
	flag.Bool("leader-elect", false, "")
	flag.Parse()
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err == nil {
		err = manager.AddReadyzCheck("ping", healthz.Ping)
	}
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	log.Fatal(err)
}
`

// newcomer returns that provider's clone, with an empty user cache.
func newcomer(b *testing.B) *harness.Project {
	p := harness.New(b, fixture.Provider("a"), newcomersProvider)
	p.Dir = p.Path("a")
	p.Run("go", "mod", "tidy", "-e")
	b.Cleanup(func() { _, _ = p.Try("tilt-prepare", "stop") })
	return p
}

func BenchmarkFirstRun(b *testing.B) {
	const capi = "sigs.k8s.io/cluster-api"
	if !harness.Isolate(b, func() {
		harness.PrefetchClusterAPI(b)
		newcomer(b).Run("go", "list", "-mod=mod", "-deps", capi, capi+"/bootstrap/kubeadm", capi+"/controlplane/kubeadm")
	}) {
		return
	}
	harness.Need(b, "dlv")
	p, goCache := newcomer(b), b.TempDir()
	p.Env = append(append(p.Env, "GOCACHE="+goCache), harness.Mirror(b)...)
	own := measure(b, p.Command("go", "build", "-o", "/dev/null")).cpu

	// The core alone gets copies of both caches as they are now.
	alone, copied := p.For(b), b.TempDir()
	alone.Run("cp", "-a", goCache+"/.", copied)
	alone.Env = append(alone.Env, "GOCACHE="+copied, "TILT_PREPARE_CACHE="+b.TempDir())
	core := measure(b, alone.Command("tilt-prepare", "build", "core", "--cluster=embedded")).cpu
	p.Run("rm", "-r", ".tiltbuild")

	up := measure(b, p.Command("tilt-prepare", "up", "--debug", "--detach"))
	for _, running := range cpuByKind(upProcess(b, p)) {
		up.cpu += running
	}
	fixture.Equal(b, len(p.Status().Providers), 4)
	fmt.Printf("\nCPU of the provider's own go build %s; then the core alone %s, %.2f times that; up --debug to green %s (%s by the clock), %.2f times that\n",
		own.Round(time.Second), core.Round(time.Second), float64(core)/float64(own),
		up.cpu.Round(time.Second), up.wall.Round(time.Second), float64(up.cpu)/float64(own))
}
