package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func (a *app) clusterCommand() *cobra.Command {
	verb := func(name, short string, run func(context.Context, *settings.Settings) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: short, Example: "  tilt-prepare cluster " + name, Args: cobra.NoArgs,
			RunE: work(func(ctx context.Context, _ []string) error {
				project, err := prepare.OpenSettings(a.verbOptions())
				if err != nil {
					return err
				}
				a.warn(project.Settings.Warnings)
				return run(ctx, project.Settings)
			}),
		}
	}
	var force bool
	down := verb("down", "Delete the cluster, unless it still manages Clusters", func(ctx context.Context, s *settings.Settings) error {
		return kind.New(s, a.log).Down(ctx, force)
	})
	down.Flags().BoolVar(&force, "force", false, "delete it even if the machines of its Clusters would be left running")
	return parent("cluster", "Create or delete the management cluster, with kind",
		verb("up", "Create the cluster and its registry, if they are missing", func(ctx context.Context, s *settings.Settings) error {
			return kind.New(s, a.log).Up(ctx)
		}),
		down,
		verb("config", "Print kind's configuration", func(_ context.Context, s *settings.Settings) error {
			if a.output == "json" {
				return printJSON(a.raw, kind.Config(s))
			}
			data, err := kind.ConfigYAML(s)
			if err == nil {
				_, err = a.raw.Write(data)
			}
			return err
		}),
	)
}
