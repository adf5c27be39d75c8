package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/clusterctl"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) clusterctlRepoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "clusterctl-repo",
		Short:   "Write a clusterctl repository of the enabled providers, and print its configuration's path",
		Example: `  clusterctl --config "$(tilt-prepare clusterctl-repo)" upgrade plan`,
		Args:    cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			_, options := a.PlanTarget(session.ToUse)
			project, result, err := a.Prepare(ctx, options)
			if err != nil {
				return err
			}
			variables := clusterctl.VariablesOf(result, project.Settings, &a.Secrets)
			if err := clusterctl.Write(ctx, project, result, variables, a.Log); err != nil {
				return err
			}
			if len(variables.Private) > 0 {
				fmt.Fprintf(a.Log, "Left these variables out of the files: %s. A command under `tilt-prepare exec` gets them.\n",
					strings.Join(slices.Sorted(maps.Keys(variables.Private)), ", "))
			}
			return a.printPaths(clusterctl.ClusterctlConfig(project.Dir))
		}),
	}
	return a.addFlags(cmd, allSharedFlags...)
}
