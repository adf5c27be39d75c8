package harness

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// AllowLoopback is the line of the settings that permits the cluster of StartCluster. Settings that do not make it
// their management cluster treat it as any other.
const AllowLoopback = "allowed_contexts: [" + embedded.Context + "]\n"

// Cluster is a running embedded cluster of a test's own.
type Cluster struct {
	Kubeconfig, Server, Token string
}

// StartCluster starts an embedded cluster, and makes it the project's current context. The first start on a machine
// builds Kubernetes into the user's cache. Each change may add flags to its programs.
func (p *Project) StartCluster(changes ...func(*embedded.Cluster)) *Cluster {
	p.T.Helper()
	cluster := &embedded.Cluster{Dir: filepath.Join(p.T.TempDir(), "cluster"), Log: p.T.Output()}
	for _, change := range changes {
		change(cluster)
	}
	p.T.Cleanup(func() { fixture.Check(p.T, cluster.Stop(context.Background())) })
	fixture.Check(p.T, cluster.Up(context.Background()))
	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig())
	fixture.Check(p.T, err)
	p.Env = append(p.Env, "KUBECONFIG="+cluster.Kubeconfig())
	return &Cluster{cluster.Kubeconfig(), config.Clusters[embedded.Context].Server, config.AuthInfos[embedded.Context].Token}
}

// BuildControllers is the variable that makes an embedded cluster build its controllers, as on a Mac.
const BuildControllers = "TILT_PREPARE_TEST_CONTROLLERS=1"

// Mirror serves the full build in the user's cache on loopback, as if it were Kubernetes' downloads, until the test
// ends. It returns the variables that name it and admit its files, for a project with a cache of its own. It builds
// Kubernetes if need be.
func Mirror(t testing.TB) (variables []string) {
	t.Helper()
	programs, err := embedded.Build(t.Context(), t.Output())
	fixture.Check(t, err)
	dir, sums := fixture.KubernetesMirror(t, programs)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return append(sums, "TILT_PREPARE_KUBERNETES_URL="+server.URL)
}
