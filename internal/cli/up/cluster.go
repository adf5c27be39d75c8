package up

import (
	"context"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// target is the cluster that Tilt runs on.
type target struct {
	context string
	// kubeconfig is "" for the user's own.
	kubeconfig string
}

// ensureCluster makes sure that the management cluster runs. release, which is never nil, stops an embedded one again.
func (u *Up) ensureCluster(ctx context.Context, project *prepare.Project) (_ target, release func() error, _ error) {
	release = func() error { return nil }
	own := embedded.Of(project.Dir, u.Log)
	switch {
	case u.KubeContext != "":
		return target{context: u.KubeContext}, release, nil
	case project.Settings.ManagementCluster == settings.ClusterEmbedded:
		release, err := own.Borrow(ctx)
		return target{embedded.Context, own.Kubeconfig()}, release, err
	case own.Exists():
		fmt.Fprintln(u.Log, "Note: this runs on kind, though the folder has an embedded cluster. For that one, "+
			"pass --cluster embedded, or set `management_cluster: embedded`.")
	}
	err := kind.New(project.Settings, u.Log).Up(ctx)
	if err != nil {
		err = fmt.Errorf("%w\nTo run with no container engine, pass --cluster embedded", err)
	}
	return target{context: "kind-" + project.Settings.KindClusterName}, release, err
}
