package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/run"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// prepare prepares, and learns which values to mask. It returns the project even with an error.
func (a *app) prepare(ctx context.Context, options prepare.Options) (*prepare.Project, *plan.Plan, error) {
	project, err := prepare.Open(options)
	if project.Settings != nil {
		for name, value := range project.Settings.KustomizeSubstitutions {
			if redact.LooksSecret(name) {
				a.secrets.Add(value)
			}
		}
	}
	if err != nil {
		return project, nil, err
	}
	result, err := project.Prepare(ctx)
	if err != nil {
		return project, nil, err
	}
	a.maskSecrets(result, project.Settings.Variable)
	return project, result, nil
}

func (a *app) maskSecrets(p *plan.Plan, lookup func(string) (string, bool)) {
	for _, provider := range p.Providers {
		for _, name := range provider.SecretVariables {
			value, _ := lookup(name)
			a.secrets.Add(value)
		}
	}
}

// session returns what a verb works with. It prepares first, which takes milliseconds if nothing has changed, so that
// no verb acts on a stale plan.
func (a *app) session(ctx context.Context) (*run.Session, error) {
	options := a.verbOptions()
	session := &run.Session{
		KubeContext: a.kubeContext, Resource: os.Getenv("TILT_PREPARE_RESOURCE"), Log: a.log, Secrets: &a.secrets,
		Prepare:     func(ctx context.Context) (*plan.Plan, error) { return prepare.Run(ctx, options) },
		RenderAddon: prepare.RenderDeferred,
	}
	project, result, err := a.prepare(ctx, options)
	if err == nil {
		session.Plan, session.Settings = result, project.Settings
		return session, nil
	}
	// Tilt keeps its last resources while the settings are broken, and shows the mistake itself.
	if session.Resource != "" && ctx.Err() == nil {
		if last, readErr := plan.Read(project.Dir.Plan()); readErr == nil {
			fmt.Fprintf(a.log, "Warning: using the last good plan, because: %v\n", err)
			a.maskSecrets(last, os.LookupEnv)
			session.Plan = last
			return session, nil
		}
	}
	return nil, err
}

// sessionVerb is the work of a verb that needs the plan.
type sessionVerb func(ctx context.Context, session *run.Session, args []string) error

// withSession is work for such a verb.
func (a *app) withSession(verb sessionVerb) func(*cobra.Command, []string) error {
	return work(func(ctx context.Context, args []string) error {
		session, err := a.session(ctx)
		if err != nil {
			return err
		}
		return verb(ctx, session, args)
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
	completeTemplate = completeFromPlan(templateNames)
)

// providerCommand returns a verb that takes one provider's name.
func (a *app) providerCommand(
	verb, short string, step func(*run.Session, context.Context, string) error,
) *cobra.Command {
	return &cobra.Command{
		Use: verb + " PROVIDER", Short: short, Example: "  tilt-prepare " + verb + " ipam-example",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(ctx context.Context, session *run.Session, args []string) error {
			return step(session, ctx, args[0])
		}),
	}
}
