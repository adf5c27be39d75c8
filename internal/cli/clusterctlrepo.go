package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cli/localrepo"
)

func (a *app) clusterctlRepoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clusterctl-repo",
		Short:   "Write a clusterctl repository of the enabled providers, and print its configuration's path",
		Example: `  clusterctl --config "$(tilt-prepare clusterctl-repo)" upgrade plan`,
		Args:    cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			project, result, err := a.prepare(ctx, a.verbTarget().options)
			if err != nil {
				return err
			}
			variables := localrepo.VariablesOf(result, project.Settings, &a.secrets)
			if err := localrepo.Write(ctx, project, result, variables, a.log); err != nil {
				return err
			}
			return a.printPaths(localrepo.ClusterctlConfig(project.Dir))
		}),
	}
}
