//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAProgramOfTheClusterThatDiesIsStartedAgain(t *testing.T) {
	const manager = "kube-controller-manager"
	p := tinyClone(t, "repo")
	p.Run("tilt-prepare", "cluster", "up", "--cluster", "embedded")
	kill := func(name string) {
		t.Helper()
		victim := processesOf(p)[name]
		fixture.Check(t, victim.Kill())
		fixture.Eventually(t, name+" has ended", func() bool {
			now := processesOf(p)[name]
			return now == nil || now.Pid != victim.Pid
		})
	}

	t.Log("With no loop, doctor names it, and its cure leaves the API server alone")
	apiServer := processesOf(p)["kube-apiserver"].Pid
	kill(manager)
	p.Fails("tilt-prepare doctor --cluster embedded", manager+" does not run", "tilt-prepare cluster up --cluster embedded")
	p.Run("tilt-prepare", "cluster", "up", "--cluster", "embedded")
	fixture.Equal(t, processesOf(p)["kube-apiserver"].Pid, apiServer)

	t.Log("A loop says so and starts it again, and a namespace can be deleted")
	tilt := p.Detach()
	for _, name := range []string{manager, "etcd"} {
		p.Run("kubectl", "create", "namespace", "doomed")
		kill(name)
		fixture.Eventually(t, "the loop has said so, and recovered", func() bool {
			_, after, isSaid := strings.Cut(tilt.Logs("cluster_watch"), name+" has ended")
			return isSaid && strings.Contains(after, "answers.")
		})
		p.Run("kubectl", "delete", "namespace", "doomed", "--wait=false")
		fixture.Eventually(t, "the namespace has gone", func() bool { return !p.Exists("namespace doomed") })
		p.Settles("ready")
	}

	t.Log("What the loop has started is stopped with the rest")
	p.Run("tilt-prepare", "stop")
	fixture.Equal(t, len(processesOf(p)), 3)
	p.Run("tilt-prepare", "cluster", "stop")
	hasNoProcess(p)
}
