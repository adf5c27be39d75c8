package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func (a *app) initCommand() *cobra.Command {
	var options scaffold.Options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a Tiltfile, settings and a provider file for this repo, overwriting nothing",
		Example: `  tilt-prepare init
  tilt-prepare init --cluster kind
  tilt-prepare init --run host --allow-context my-dev-cluster`,
		Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) (err error) {
			if options.Run != "" && options.Run != provider.RunPod && options.Run != provider.RunHost {
				return session.UsageError{Err: errors.Errorf("--run cannot be %q; use pod or host", options.Run)}
			}
			options.Dir, err = os.Getwd()
			if err != nil {
				return err
			}
			// Unless a flag asks for more, the cluster is the one that `up` has chosen or would choose.
			usual := cmp.Or(a.Loop.LastUp().Choices.Cluster, settings.ClusterEmbedded)
			if options.Run == provider.RunPod || len(options.AllowedContexts) > 0 {
				usual = settings.ClusterKind
			}
			options.Cluster = cmp.Or(a.Flags.Cluster, usual)
			if scaffold.FindSettings(options.Dir) != "" {
				a.warnOfIgnored("on the settings that are there", "run", "allow-context", clusterFlag)
			}
			return scaffold.Init(ctx, options, a.Log)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&options.Run), "run", "", "where the controller runs: host, or pod, which needs kind (default: pod on kind)")
	flags.StringArrayVar(&options.AllowedContexts, "allow-context", nil, "a kube context to allow besides local ones")
	return a.addFlags(cmd, clusterFlag)
}
