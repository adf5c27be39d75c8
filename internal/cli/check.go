package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check", Short: "Find hot loops, panics, denied requests and breaches of the contract; exit with 1 if there is one",
		Example: "  tilt-prepare check", Args: cobra.NoArgs,
		PreRun: func(*cobra.Command, []string) { a.Purpose = session.ToExamine },
		RunE: a.withSession(func(ctx context.Context, s *session.Session, _ []string) error {
			report, err := inspect.Check(ctx, s)
			if err != nil {
				return err
			}
			if err := a.print(report, report.Text()); err != nil || report.HasPassed() {
				return err
			}
			return exitCode(exitFailed)
		}),
	}
	return a.addFlags(cmd, allSharedFlags...)
}
