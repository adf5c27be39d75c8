package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/status"
)

// addTemplatesCommand is run by a load that has left out the templates' resources.
func (a *app) addTemplatesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "add-templates", Short: "Wait for the providers, and then have Tilt add the templates' resources",
		Example: "  tilt-prepare add-templates", Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			if err := status.NewObserver(a.Loop).AwaitProviders(ctx); err != nil {
				return err
			}
			return a.Loop.AskForLateResources()
		}),
	}
}
