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
	cmd := flags.add(&cobra.Command{
		Use:     "kubeconfig [CLUSTER]",
		Short:   "Write the kubeconfig of a workload cluster, by default the newest, and print its path",
		Example: `  export KUBECONFIG="$(tilt-prepare kubeconfig my-cluster)"`,
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withSession(func(ctx context.Context, session *session.Session, args []string) error {
			a.takeClusterArgument(&flags, args)
			return flags.withCluster(ctx, session, func(ctx context.Context, client *kube.Client) error {
				cluster, err := template.FindCluster(ctx, client, session.Plan, flags.selection(templateName))
				if err != nil {
					return err
				}
				path, err := template.FetchKubeconfig(ctx, client, session.Plan, cluster)
				if err != nil {
					return err
				}
				return a.printPaths(path)
			})
		}),
	}, false)
	cmd.Flags().StringVar(&templateName, "template", "", "choose among the clusters of this template")
	return cmd
}
