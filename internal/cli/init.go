package cli

import (
	"context"
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func (a *app) initCommand() *cobra.Command {
	var options scaffold.Options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a Tiltfile, settings and a provider file for this repo, overwriting nothing",
		Example: `  tilt-prepare init
  tilt-prepare init --cluster embedded
  tilt-prepare init --run host --allow-context my-dev-cluster`,
		Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) (err error) {
			if options.Run != provider.RunPod && options.Run != provider.RunHost {
				return session.UsageError{Err: errors.Errorf("--run cannot be %q; use pod or host", options.Run)}
			}
			options.Dir, err = os.Getwd()
			if err != nil {
				return err
			}
			// A folder that `up` has given an embedded cluster keeps it.
			target, _ := a.Target(session.ToUse)
			options.Cluster = target.Choices.Cluster
			if scaffold.FindSettings(options.Dir) != "" {
				a.warnOfIgnored("on the settings that are there", "run", "allow-context", clusterFlag)
			}
			return scaffold.Init(ctx, options, a.Log)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&options.Run), "run", string(provider.RunPod), "where the controller runs: pod or host")
	flags.StringArrayVar(&options.AllowedContexts, "allow-context", nil, "a kube context to allow besides local ones")
	return a.addFlags(cmd, clusterFlag)
}
