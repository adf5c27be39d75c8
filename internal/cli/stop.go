package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
)

func (a *app) stopCommand() *cobra.Command {
	var leftIn string
	cmd := &cobra.Command{
		Use: "stop", Short: "Stop Tilt and the controllers in this folder, and keep the cluster's objects",
		Example: "  tilt-prepare stop", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			// The folder may have been moved or deleted since, so the watchdog names it.
			if leftIn != "" {
				return up.CleanUpAfterKill(cmd.Context(), loop.Of(workdir.Dir(leftIn)), a.Log)
			}
			return a.work(func(ctx context.Context, _ []string) error { return up.Stop(ctx, a.Loop, a.Log) })(cmd, args)
		},
	}

	cmd.Flags().StringVar(&leftIn, up.LeftInFlag, "", "only end what a killed `up` has left in this folder")
	_ = cmd.Flags().MarkHidden(up.LeftInFlag) // The flag exists.
	return cmd
}
