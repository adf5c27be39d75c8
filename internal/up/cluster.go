package up

import (
	"context"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// ensureCluster makes sure that the management cluster runs. It returns its kubeconfig, or "" for the user's own.
func (u *Up) ensureCluster(ctx context.Context, s *settings.Settings) (kubeconfig string, err error) {
	own := embedded.Of(u.Loop.Dir, u.Log)
	switch {
	case u.KubeContext != "":
		return "", nil
	case s.ManagementCluster == settings.ClusterEmbedded:
		if err := u.Loop.ClaimCluster(); err != nil {
			return "", err
		}
		return own.Kubeconfig(), own.Borrow(ctx)
	case own.Exists():
		fmt.Fprintln(u.Log, "Note: this runs on kind, though the folder has an embedded cluster. For that one, "+
			"pass --cluster embedded, or set `management_cluster: embedded`.")
	}

	if err := kind.New(s, u.Log).Up(ctx); err != nil {
		return "", fmt.Errorf("%w\nTo run with no container engine, pass --cluster embedded", err)
	}
	return "", nil
}
