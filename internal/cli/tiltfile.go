package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
)

func (a *app) tiltfileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tiltfile",
		Short:   "Write this binary's Tiltfile code, and print its path",
		Example: `  load_dynamic(str(local(["tilt-prepare", "tiltfile"])).strip())["tilt_prepare"]()`,
		Args:    cobra.NoArgs,
		RunE: a.work(func(context.Context, []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			path, err := tilt.WriteStarlark(workdir.Dir(dir))
			if err != nil {
				return err
			}
			return a.printPaths(path)
		}),
	}
	return a.addFlags(cmd, outputFlag)
}
