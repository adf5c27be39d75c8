package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch", Short: "Watch the cluster, restart what has crashed, and log what `check` finds",
		Example: "  tilt-prepare watch", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, s *session.Session, _ []string) error {
			stop, err := inspect.Follow(ctx, s)
			if err != nil {
				return err
			}
			defer stop()

			if s.Plan.Cluster.Embedded {
				return s.Watch(ctx, a.Embedded())
			}
			return s.Watch(ctx, nil)
		}),
	}
	return a.addFlags(cmd, targetFlags...)
}
