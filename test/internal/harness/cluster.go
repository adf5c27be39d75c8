package harness

import (
	"context"
	"path/filepath"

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
