package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// sessionWork is the work of a command that needs the plan.
type sessionWork func(ctx context.Context, s *session.Session, args []string) error

// withSession is work for such a command.
func (a *app) withSession(work sessionWork) func(*cobra.Command, []string) error {
	return a.work(func(ctx context.Context, args []string) error {
		return a.WithSession(ctx, strings.Join(args, " "), func(s *session.Session) error { return work(ctx, s, args) })
	})
}

// completeFromPlan offers names from the last plan. Completion must not prepare.
func completeFromPlan(names func(*plan.Plan) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		last, err := plan.Read(workdir.Dir(".").Plan())
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(last), cobra.ShellCompDirectiveNoFileComp
	}
}

var (
	completeProvider = completeFromPlan((*plan.Plan).ProviderNames)
	completeTemplate = completeFromPlan(template.Names)
)

// providerCommand returns a command that takes one provider's name.
func (a *app) providerCommand(
	name, short string, step func(*session.Session, context.Context, string) error,
) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " PROVIDER", Short: short, Example: "  tilt-prepare " + name + " ipam-example",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			return step(s, ctx, args[0])
		}),
	}
	return a.addFlags(cmd, targetFlags...)
}
