package cli

import (
	"context"
	"path/filepath"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cli/up"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

func (a *app) upCommand() *cobra.Command {
	var debug bool
	cmd := &cobra.Command{
		Use:   "up [-- TILT'S FLAGS]",
		Short: "Make sure that there is a management cluster, and run Tilt on it",
		Long: `up makes sure that there is a management cluster, and runs Tilt on it.

In a provider's repo with no settings it needs only Go and Tilt: it runs the repo's providers and Cluster API on this
machine, against an embedded cluster, and writes nothing that git would show.`,
		Example: `  tilt-prepare up --debug
  tilt-prepare up --cluster kind
  tilt-prepare up -- --port 10400`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.Errorf("%q is not a flag of up; put Tilt's own arguments after --", args[0])
			}
			return nil
		},
		RunE: work(func(ctx context.Context, args []string) (err error) {
			choices := prepare.Choices{Cluster: a.cluster}
			if a.settingsFile != "" {
				if choices.SettingsFile, err = filepath.Abs(userfile.ResolvePath("", a.settingsFile)); err != nil {
					return err
				}
			}
			return (&up.Up{
				Options: prepare.Options{SettingsFile: choices.SettingsFile, Choices: choices},
				Debug:   debug, KubeContext: a.kubeContext, TiltArgs: args, Log: a.log, Prepare: a.prepare,
			}).Run(ctx)
		}),
	}
	cmd.Flags().BoolVar(&debug, "debug", false, "give each of the repo's providers a debug port, from 30000 up")
	return cmd
}
