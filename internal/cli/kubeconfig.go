package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var flags templateFlags
	var templateName string
	cmd := &cobra.Command{
		Use:     "kubeconfig [CLUSTER]",
		Short:   "Write the kubeconfig of a workload cluster, by default the newest, and print its path",
		Example: `  export KUBECONFIG="$(tilt-prepare kubeconfig my-cluster)"`,
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			a.takeClusterArgument(&flags, args)
			return flags.withCluster(ctx, s, func(ctx context.Context, client *kube.Client) error {
				cluster, err := template.FindCluster(ctx, client, s.Plan, flags.selection(templateName))
				if err != nil {
					return err
				}
				path, err := template.FetchKubeconfig(ctx, client, s.Plan, cluster)
				if err != nil {
					return err
				}
				return a.printPaths(path)
			})
		}),
	}

	flags.addSelection(cmd)
	flags.addTimeout(cmd)
	cmd.Flags().StringVar(&templateName, "template", "", "choose among the clusters of this template")
	return a.addFlags(cmd, allSharedFlags...)
}
