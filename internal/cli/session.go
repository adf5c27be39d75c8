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

// sessionVerb is the work of a verb that needs the plan.
type sessionVerb func(ctx context.Context, s *session.Session, args []string) error

// withSession is work for such a verb.
func (a *app) withSession(verb sessionVerb) func(*cobra.Command, []string) error {
	return a.work(func(ctx context.Context, args []string) error {
		return a.WithSession(ctx, strings.Join(args, " "), func(s *session.Session) error { return verb(ctx, s, args) })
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

// providerCommand returns a verb that takes one provider's name.
func (a *app) providerCommand(
	verb, short string, step func(*session.Session, context.Context, string) error,
) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " PROVIDER", Short: short, Example: "  tilt-prepare " + verb + " ipam-example",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			return step(s, ctx, args[0])
		}),
	}
	return a.addFlags(cmd, targetFlags...)
}
