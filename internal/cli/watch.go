package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/run"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use: "watch", Short: "Keep other Tilts off this one's providers, and fail if the cluster is recreated",
		Example: "  tilt-prepare watch", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, session *run.Session, _ []string) error {
			if session.Plan.Cluster.Embedded {
				return session.Watch(ctx, embedded.Of(a.loop.Dir, a.log))
			}
			return session.Watch(ctx, nil)
		}),
	}
}
