//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// embeddedProject returns a project whose embedded cluster runs, and that cluster's folder. Any user can enter the
// folders above it, as in a usual home.
func embeddedProject(t *testing.T) (p *harness.Project, dir string) {
	p = harness.New(t, embeddedSettings)
	state, err := os.MkdirTemp("", "state")
	fixture.Check(t, err)
	fixture.Check(t, os.Chmod(state, 0o755))
	p.Env = append(p.Env, "XDG_STATE_HOME="+state, "TILT_PREPARE_CACHE="+workdir.UserCache())
	t.Cleanup(func() {
		p.Run("tilt-prepare", "cluster", "down", "--force")
		fixture.Check(t, os.RemoveAll(state))
	})
	kubeconfig, err := p.Command("tilt-prepare", "cluster", "up").Output(t.Context())
	fixture.Check(t, err)
	p.Env = append(p.Env, "KUBECONFIG="+kubeconfig)
	return p, filepath.Dir(kubeconfig)
}

func TestAnotherUserCanReadNothingOfTheEmbeddedCluster(t *testing.T) {
	p, dir := embeddedProject(t)
	p.Run("kubectl", "create", "secret", "generic", "cloud", "--from-literal=key=hunter2")
	asAnother := func(args ...string) error {
		_, err := p.Try(harness.AsRoot(append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, args...)...)...)
		return err
	}

	// The cluster's folder must hold by itself, whatever the modes of those above it.
	clusters := filepath.Dir(dir)
	p.Run("chmod", "755", clusters, filepath.Dir(clusters))
	fixture.Check(t, asAnother("ls", clusters))
	holdingTheSecret := 0
	fixture.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		fixture.Fails(t, asAnother("stat", path+"/."), "Permission denied")
		if data, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() && bytes.Contains(data, []byte("hunter2")) {
			holdingTheSecret++
		}
		return err
	}))
	fixture.Equal(t, holdingTheSecret > 0, true)

	token := p.Run("kubectl", "config", "view", "--raw", "--output=jsonpath={.users[0].user.token}")
	anonymous := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	listening := map[string]int{}
	for name, program := range processesOf(p) {
		commandLine, err := program.Cmdline()
		fixture.Check(t, err)
		fixture.Lacks(t, commandLine, token)
		fixture.Fails(t, asAnother("ls", fmt.Sprintf("/proc/%d/cwd/", program.Pid)), "Permission denied")
		listening[name] = 0
		for _, address := range loop.ListeningPorts(t.Context(), int(program.Pid)) {
			listening[name]++
			fixture.Equal(t, address.Addr().IsLoopback(), true)
			for _, path := range []string{"/api/v1/secrets", "/version", "/healthz", "/metrics"} {
				response, err := anonymous.Get("https://" + address.String() + path)
				fixture.Check(t, err)
				fixture.Check(t, response.Body.Close())
				fixture.Equal(t, response.StatusCode, http.StatusUnauthorized)
			}
		}
	}
	fixture.Equal(t, listening, map[string]int{"etcd": 0, "kube-apiserver": 1, "kube-controller-manager": 0})
}

func TestTheEmbeddedClusterRecovers(t *testing.T) {
	p, _ := embeddedProject(t)
	fixture.Check(t, p.Apply(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2")))
	fixture.Eventually(t, "a Cluster is accepted", func() bool {
		return p.Apply("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: costly}}") == nil
	})
	server := func() string {
		return p.Run("kubectl", "config", "view", "--output=jsonpath={.clusters[0].cluster.server}")
	}
	first := server()
	for _, killed := range [][]string{{"etcd"}, {"etcd", "kube-apiserver", "kube-controller-manager"}} {
		t.Log("Killing", killed)
		for _, name := range killed {
			fixture.Check(t, processesOf(p)[name].Kill())
		}
		fixture.Eventually(t, "they have ended", func() bool { return len(processesOf(p)) <= 3-len(killed) })
		p.Run("tilt-prepare", "cluster", "up")
		fixture.Equal(t, p.Exists("cluster costly"), true)
		fixture.Equal(t, server(), first)
	}

	t.Log("Stopped, it still refuses to be deleted, and stays stopped")
	p.Run("tilt-prepare", "cluster", "stop")
	p.Fails("tilt-prepare cluster down", "default/costly", "--force")
	fixture.Equal(t, len(processesOf(p)), 0)

	t.Log("It moves when its port is taken")
	squatter, err := net.Listen("tcp", strings.TrimPrefix(first, "https://"))
	fixture.Check(t, err)
	defer squatter.Close()
	fixture.Contains(t, p.Run("tilt-prepare", "cluster", "up"), "is taken by e2e.test")
	fixture.Equal(t, p.Exists("cluster costly"), true)
}
