package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use: "watch", Short: "Keep other Tilts off this one's providers, fail if the cluster is recreated, and follow `check`",
		Example: "  tilt-prepare watch", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, session *session.Session, _ []string) error {
			address, stopServing, err := why.Serve(a.loop.PageFile())
			if err != nil {
				return err
			}
			defer stopServing()
			if err := a.loop.SetPageURL(address); err != nil {
				return err
			}

			checker, lack := a.checker(session)
			if lack != "" {
				fmt.Fprintf(a.log, "Not checked: %s.\n", lack)
			}
			ctx, cancel := context.WithCancel(ctx)
			var checks sync.WaitGroup
			checks.Go(func() { checker.Follow(ctx, func() []plan.Provider { return a.loop.Load().Providers }, a.log) })
			if client, err := session.Connect(); err == nil { // Watch reports the failure.
				checks.Go(func() { logs.PublishSecrets(ctx, client, a.loop.ClusterSecrets()) })
			}
			defer checks.Wait()
			defer cancel()

			if session.Plan.Cluster.Embedded {
				return session.Watch(ctx, embedded.Of(a.loop.Dir, a.log))
			}
			return session.Watch(ctx, nil)
		}),
	}
}
