package kind

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// engineScript is a Docker with room for one node. Files in DIR say how that stands, and what kubeadm does.
const engineScript = `
"ps -a"*) [ ! -e DIR/node ] || cat DIR/node;;
ps*status=running*) [ ! -e DIR/running ] || cat DIR/node;;
start*) [ -e DIR/broken ] || touch DIR/running;;
rm*) rm -f DIR/node DIR/running DIR/credentials;;
run*) echo mine-control-plane >DIR/node; touch DIR/running;;
"info --format {{json .}}") echo '{"CgroupVersion": "2"}';;
"network ls"*) echo kind;;
"network inspect -f"*) echo 172.18.0.0/16;;
logs*) echo "Reached target Multi-User System";;
*io.x-k8s.kind.role*) echo control-plane;;
*IPAddress*) echo 172.18.0.2,;;
*NetworkSettings.Ports*) printf '127.0.0.1\tPORT\n';;
*/kind/version) echo v1.36.1;;
*"|| echo empty") [ -e DIR/credentials ] || echo empty;;
*"cat /etc/kubernetes/admin.conf") cat DIR/credentials;;
*"kubeadm init"*) . DIR/kubeadm;;
`

// machine has a scripted engine, and an API server that is ready while the node runs.
type machine struct {
	*Cluster
	t     *testing.T
	dir   string
	calls func() string
	// credentials is the kubeconfig that kubeadm writes into the node.
	credentials string
}

func newMachine(t *testing.T) *machine {
	m := &machine{Cluster: New(load(t, ""), t.Output()), t: t, dir: t.TempDir()}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case !m.has("running"):
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/api/v1":
			fmt.Fprint(w, `{"resources": [{"name": "namespaces", "kind": "Namespace"}]}`)
		case r.URL.Path == "/api/v1/namespaces/kube-system":
			fmt.Fprint(w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": {"name": "kube-system", "uid": "1"}}`)
		case r.URL.Path != "/readyz":
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	m.credentials = fmt.Sprintf(`{clusters: [{name: a, cluster: {certificate-authority-data: %s}}], users: [{name: a, user: {token: a}}],
contexts: [{name: a, context: {cluster: a, user: a}}]}`, base64.StdEncoding.EncodeToString(ca))
	port := server.URL[strings.LastIndex(server.URL, ":")+1:]
	m.calls = fixture.Engine(t, "docker", strings.NewReplacer("DIR", m.dir, "PORT", port).Replace(engineScript))
	m.put("kubeadm", "echo kubeadm was run; exit 1")
	return m
}

func (m *machine) put(name, text string) { fixture.Write(m.t, filepath.Join(m.dir, name), text) }

func (m *machine) has(name string) bool {
	_, err := os.Stat(filepath.Join(m.dir, name))
	return err == nil
}

// withStoppedCluster gives the machine a whole cluster, as it is after a reboot.
func (m *machine) withStoppedCluster() *machine {
	m.put("node", "mine-control-plane\n")
	m.put("credentials", m.credentials)
	return m
}

func TestAStoppedNodeIsStartedAndASecondUpChangesNothing(t *testing.T) {
	m := newMachine(t).withStoppedCluster()
	fixture.Check(t, m.Up(t.Context()))
	fixture.Contains(t, m.calls(), "start mine-control-plane")
	fixture.Check(t, m.askReady(t.Context()))

	before := m.calls()
	fixture.Check(t, m.Up(t.Context()))
	for line := range strings.Lines(strings.TrimPrefix(m.calls(), before)) {
		fixture.Equal(t, strings.Fields(line)[0], "ps")
	}
}

func TestANodeThatEndsAgainIsNamedAndKept(t *testing.T) {
	m := newMachine(t).withStoppedCluster()
	m.put("broken", "")
	fixture.Fails(t, m.Up(t.Context()), "even after `docker start mine-control-plane`", "docker logs")
	fixture.Fails(t, m.Down(t.Context(), false), "cannot tell whether", "--force")
	fixture.Equal(t, m.has("node"), true)
}

func TestDownAsksAStoppedClusterForItsClusters(t *testing.T) {
	m := newMachine(t).withStoppedCluster()
	fixture.Check(t, m.Down(t.Context(), false))
	fixture.Contains(t, m.calls(), "start mine-control-plane")
	fixture.Equal(t, m.has("node"), false)
}

func TestAFailedCreationHasKubeadmsWordsAndLeavesItsLogs(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.invalid")
	t.Setenv("NO_PROXY", "mine.invalid")
	m := newMachine(t)
	m.put("kubeadm", `printf 'I1231 10:00:00 a debug line\nerror: dnsDomain is invalid\nmain.main\n\tk8s.io/kubeadm.go:25\n'; exit 1`)

	err := m.Up(t.Context())
	fixture.Fails(t, err, "\n  error: dnsDomain is invalid\nThe nodes' logs are in "+m.stateFile("logs"))
	fixture.Lacks(t, err.Error(), "a debug line")
	fixture.Contains(t, fixture.Read(t, m.stateFile("logs/mine-control-plane/serial.log")), "Reached target")
	fixture.Equal(t, m.has("node"), false)

	// The node would otherwise pull from the local registry through the proxy.
	fixture.Contains(t, m.calls(), "mine.invalid,mine-registry,")
}

func TestAnInterruptedCreationEndsAndRemovesItsNode(t *testing.T) {
	m := newMachine(t)
	m.put("kubeadm", fmt.Sprintf("while [ -e %s/node ]; do sleep 0.1; done; exit 1", m.dir))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- m.Up(ctx) }()

	// This note is what a kill would leave behind.
	fixture.Eventually(t, "kubeadm runs, and the node is noted", func() bool {
		return strings.Contains(m.calls(), "kubeadm init") && len(files.ReadOrEmpty(m.unfinishedFile())) > 0
	})
	cancel()
	fixture.Fails(t, <-ended, "canceled")
	fixture.Equal(t, m.has("node"), false)
}

func TestOnlyAClusterThatWasNeverFinishedIsMadeAnew(t *testing.T) {
	for name, test := range map[string]struct {
		hasCredentials, hasContext, isMadeAnew bool
		unfinished                             string
	}{
		"killed before kubeadm":         {isMadeAnew: true},
		"killed after kubeadm":          {hasCredentials: true, unfinished: "mine-control-plane", isMadeAnew: true},
		"killed, and then given to use": {hasCredentials: true, unfinished: "mine-control-plane", hasContext: true},
		"another, made after a kill":    {hasCredentials: true, unfinished: "an-earlier-node"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.put("node", "mine-control-plane\n")
			fixture.Write(t, m.unfinishedFile(), test.unfinished)
			if test.hasCredentials {
				m.withStoppedCluster()
			}
			if test.hasContext {
				fixture.Check(t, m.kind.ExportKubeConfig("mine", "", false))
			}

			if err := m.Up(t.Context()); test.isMadeAnew {
				fixture.Fails(t, err, "kubeadm was run")
			} else {
				fixture.Check(t, err)
				fixture.Lacks(t, m.calls(), "rm ")
			}
		})
	}
}

func TestNoSecondClusterTakesTheContextOfAnotherEngines(t *testing.T) {
	m := newMachine(t).withStoppedCluster()
	fixture.Check(t, m.Up(t.Context()))
	calls := fixture.Engine(t, "docker", "")
	fixture.Fails(t, m.Up(t.Context()), "the context kind-mine answers, though docker has no cluster mine", "build_engine")
	fixture.Lacks(t, calls(), "run ")
}
