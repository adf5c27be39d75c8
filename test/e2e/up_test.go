//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// processesOf returns the running processes that have a project's environment, or are its embedded cluster's or its
// controllers'. Those two have homes of their own.
func processesOf(p *harness.Project) map[string]*process.Process {
	all, err := process.Processes()
	fixture.Check(p.T, err)
	state := stateHome(p)
	found := map[string]*process.Process{}
	for _, each := range all {
		entries, _ := each.Environ() // One that has ended has none.
		environment := strings.Join(entries, "\n")
		cwd, _ := each.Cwd()
		isController := strings.Contains(environment, "HOME="+p.Path(".tiltbuild")) || strings.HasPrefix(cwd, p.Path(".tiltbuild"))
		if isController || strings.Contains(environment, "HOME="+state) {
			name, _ := each.Name()
			if _, taken := found[name]; taken {
				name = fmt.Sprint(name, " ", each.Pid)
			}
			found[name] = each
		}
	}
	return found
}

// hasNoProcess ends the test if any process of the project runs.
func hasNoProcess(p *harness.Project) {
	p.T.Helper()
	fixture.Equal(p.T, slices.Sorted(maps.Keys(processesOf(p))), nil)
}

func stateHome(p *harness.Project) (dir string) {
	for _, entry := range p.Env {
		if value, found := strings.CutPrefix(entry, "XDG_STATE_HOME="); found {
			dir = value
		}
	}
	return dir
}

// upProcess returns the process of `tilt-prepare up`.
func upProcess(p *harness.Project) *process.Process {
	parent, err := processesOf(p)["tilt"].Parent()
	fixture.Check(p.T, err)
	return parent
}

// pressCtrlC signals up and Tilt, which are the terminal's process group, and waits for up to end.
func pressCtrlC(p *harness.Project, tilt *harness.Tilt) {
	tilt.Expect("ended: <nil>", func() {
		for _, each := range []*process.Process{upProcess(p), processesOf(p)["tilt"]} {
			fixture.Check(p.T, each.SendSignal(syscall.SIGINT))
		}
	})
}

// useItsCluster points the project's kubectl at the cluster that up has named.
func useItsCluster(p *harness.Project, tilt *harness.Tilt) {
	tilt.Await("export KUBECONFIG=")
	p.Env = append(p.Env, regexp.MustCompile(`KUBECONFIG=\S+`).FindString(tilt.String()))
}

func TestUpFromACloneToABreakpoint(t *testing.T) {
	p := harness.NewCloneOn(t, harness.NewestCAPIVersion)
	tilt := p.StartTilt("tilt-prepare", "up", "--debug")
	useItsCluster(p, tilt)
	tilt.Await("ipam-example is ready")
	tilt.AwaitGreen()
	fixture.Contains(t, tilt.String(), "Version: "+harness.NewestCAPIVersion, "dlv connect 127.0.0.1:30000", "dlv connect 127.0.0.1:30001")

	t.Log("The real core answers, and a breakpoint hits")
	const wrong = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a}, spec: {paused: false}}"
	fixture.Fails(t, p.Apply(wrong), "one of spec.controlPlaneRef, spec.infrastructureRef or spec.topology must be set")
	debugger := harness.BreakAt(t, 30000, p.Path("ipam-example/internal/pool/reconciler.go"), "pool.Status.Gateway = gateway", func() {
		fixture.Check(t, p.Apply(harness.Pool("mine", "cidr: 10.0.0.0/24")))
	})
	fixture.Equal(t, debugger.Read("gateway"), "10.0.0.1")
	fixture.Contains(t, p.Run("tilt-prepare", "explain", "core"), "the Go module sigs.k8s.io/cluster-api@"+harness.NewestCAPIVersion)
	p.Run("tilt-prepare", "doctor")
	fixture.Equal(t, p.Run("git", "status", "--porcelain"), "")

	t.Log("Ctrl-C, at that breakpoint, leaves no process")
	pressCtrlC(p, tilt)
	hasNoProcess(p)

	t.Log("The next up needs no network, and finds the user's object")
	p.Env = append(p.Env, "GOPROXY=off")
	tilt = p.StartTilt("tilt-prepare", "up", "--debug")
	tilt.Await("ipam-example is ready")
	tilt.AwaitGreen()
	p.Await("addresspool mine", "{.status.gateway}", "10.0.0.1")
	fixture.Equal(t, p.Run("git", "status", "--porcelain"), "")

	t.Log("The settings that init writes run on the same cluster")
	p.Run("tilt-prepare", "stop")
	p.Env = p.Env[:len(p.Env)-1]
	p.Run("tilt-prepare", "init")
	p.Replace("tilt-settings.yaml", "enable_providers:\n", "enable_providers:\n- kubeadm-bootstrap\n- kubeadm-control-plane\n")
	tilt = p.StartTilt("tilt-prepare", "up")
	tilt.Await("kubeadm-control-plane is ready")
	tilt.AwaitGreen()
	p.Await("addresspool mine", "{.status.gateway}", "10.0.0.1")
}

func TestUpFromACloneToACluster(t *testing.T) {
	p := harness.NewClone(t)
	p.Run("tilt-prepare", "init")
	p.Replace("tilt-settings.yaml", "enable_providers:\n", "enable_providers:\n- kubeadm-bootstrap\n- kubeadm-control-plane\n- docker\n")
	tilt := p.StartTilt("tilt-prepare", "up")
	useItsCluster(p, tilt)
	tilt.Await("docker is ready")
	tilt.AwaitGreen()
	fixture.Equal(t, p.Get("providers --all-namespaces", "{range .items[*]}{.type} {end}"),
		"InfrastructureProvider BootstrapProvider ControlPlaneProvider CoreProvider IPAMProvider")

	t.Log("The in-memory template's button gives a cluster with running Machines")
	tilt.Expect("Created the cluster default/quick", func() { tilt.Press("in-memory:apply", map[string]string{"CLUSTER_NAME": "quick"}) })
	p.Await("machines", "{.items[*].status.phase}", "Running Running")
	p.Fails("tilt-prepare cluster down", "Ctrl-C first")
	tilt.Expect("Deleted Cluster default/quick", func() { tilt.Press("in-memory:delete", nil) })
	fixture.Eventually(t, "the cluster has gone", func() bool { return p.Get("clusters,machines,devmachines", "{.items}") == "[]" })

	t.Log("A script gets a Cluster that is provisioned")
	p.Run("tilt-prepare", "template", "apply", "in-memory", "--cluster-name=early", "--wait=provisioned")
	fixture.Contains(t, p.Get("machines", "{.items[*].spec.providerID}"), "in-memory://")
	p.Run("tilt-prepare", "template", "delete", "in-memory")

	t.Log("A script gets a Cluster that is available")
	var created struct{ Cluster struct{ Name string } }
	output := p.Exits(0, "tilt-prepare", "template", "apply", "in-memory", "--wait", "--output=json")
	fixture.Check(t, json.Unmarshal([]byte(output), &created))
	fixture.Equal(t, p.Get("cluster "+created.Cluster.Name, `{.status.conditions[?(@.type=="Available")].status}`), "True")

	t.Log("With no loop, the advice of cluster down works")
	pressCtrlC(p, tilt)
	advice := p.Fails("tilt-prepare cluster down", "still manages default/"+created.Cluster.Name)
	p.Run(strings.Fields(regexp.MustCompile(`tilt-prepare exec .*template delete --all`).FindString(advice))...)
	hasNoProcess(p)
	p.Run("tilt-prepare", "cluster", "down")
}
