package cli

import (
	"context"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) attachCommand() *cobra.Command {
	var editor, dir string
	cmd := &cobra.Command{
		Use:   "attach-config",
		Short: "Write VS Code's and GoLand's configurations for the debug ports",
		Example: `  tilt-prepare attach-config
  tilt-prepare attach-config --editor vscode --dir ../cluster-api-provider-aws`,
		Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			if editor != "" && editor != "vscode" && editor != "goland" {
				return session.UsageError{Err: errors.Errorf("--editor cannot be %q; use vscode or goland", editor)}
			}
			s, err := a.Session(ctx, "")
			if err != nil {
				return err
			}
			paths, err := scaffold.WriteDebugConfigs(s.Plan, dir, editor != "goland", editor != "vscode")
			if err != nil {
				return err
			}
			return a.printPaths(paths...)
		}),
	}
	cmd.Flags().StringVar(&editor, "editor", "", "vscode or goland (default: both)")
	cmd.Flags().StringVar(&dir, "dir", ".", "the folder that the editor has open")
	return a.addFlags(cmd, allSharedFlags...)
}
