package cli

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// prepare prepares, and learns which values to mask. It returns the project even with an error.
func (a *app) prepare(ctx context.Context, options prepare.Options) (*prepare.Project, *plan.Plan, error) {
	project, err := prepare.Open(options)
	a.secrets.Share(credentials.SharedFile(project.Dir))
	credentials.AddSettings(&a.secrets, project.Settings)
	if err != nil {
		return project, nil, err
	}

	// Preparing runs the variables' commands, and so may bring more secrets.
	result, err := project.Prepare(ctx)
	credentials.AddSettings(&a.secrets, project.Settings)
	if err != nil {
		return project, nil, err
	}
	credentials.AddPlan(&a.secrets, result, project.Settings)
	a.secrets.Publish(ctx)
	return project, result, nil
}

// session returns what a verb works with. It prepares first, which takes milliseconds if nothing has changed, so that
// no verb acts on a stale plan. subject is the provider or addon that the verb is for, or "".
func (a *app) session(ctx context.Context, subject string) (*session.Session, error) {
	t := a.verbTarget()
	t.options.Subject = subject
	session := &session.Session{Resource: a.resource, Log: a.log, Secrets: &a.secrets, RenderAddon: prepare.RenderDeferred}
	if a.resource != "" {
		session.TiltPID = os.Getppid() // Tilt starts its commands with no shell between.
	}
	session.Connect = func() (*kube.Client, error) { return a.connect(t, session.Plan.Cluster) }
	session.Prepare = func(ctx context.Context) (*plan.Plan, error) {
		fresh, _, err := a.planForVerb(ctx, t.options)
		return fresh, err
	}

	var err error
	session.Plan, session.Settings, err = a.planForVerb(ctx, t.options)
	return session, err
}

// planForVerb returns a fresh plan and its settings. Tilt keeps its last resources while the settings are broken, and
// shows the mistake itself, so its verbs then get the last good plan and no settings.
func (a *app) planForVerb(ctx context.Context, options prepare.Options) (*plan.Plan, *settings.Settings, error) {
	project, result, err := a.prepare(ctx, options)
	if err == nil {
		return result, project.Settings, nil
	}

	last, readErr := plan.Read(project.Dir.Plan())
	if a.resource == "" || ctx.Err() != nil || readErr != nil {
		return nil, nil, err
	}
	credentials.AddLastPlan(&a.secrets, last)
	fmt.Fprintf(a.log, "Warning: using the last good plan, because: %v\n", err)
	return last, nil, nil
}

// sessionVerb is the work of a verb that needs the plan.
type sessionVerb func(ctx context.Context, session *session.Session, args []string) error

// withSession is work for such a verb.
func (a *app) withSession(verb sessionVerb) func(*cobra.Command, []string) error {
	return a.work(func(ctx context.Context, args []string) error {
		subject := strings.Join(args, " ")
		return a.asStep(ctx, subject, func(step *loop.Reporter) error {
			session, err := a.session(ctx, subject)
			if err != nil {
				return err
			}

			session.Step = step
			if provider := session.Plan.Provider(subject); provider != nil && provider.Error != "" {
				step.Update(func(step *loop.Step) { step.Unprepared = true })
			}
			return verb(ctx, session, args)
		})
	})
}

// asStep does a verb's work. If that is the update of a Tilt resource, the loop is told of its start, log and end.
func (a *app) asStep(ctx context.Context, subject string, work func(*loop.Reporter) error) error {
	if a.digest == nil {
		return work(nil)
	}
	step, err := a.loop.BeginStep(ctx, a.resource, *a.digest)
	if err != nil {
		return err
	}
	step.Using(compile.Installed(a.loop.Dir, a.loop.Load().Provider(subject)))

	a.log.To = io.MultiWriter(step, a.log.To)
	failure := ""
	if err = work(step); err != nil {
		failure = err.Error()
	}
	step.End(failure)
	if err == nil && a.called.Name() == "apply" {
		err = step.WakeOthers(subject)
	}
	return stderrors.Join(err, a.loop.WakeFailed(subject))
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
	verb, short string, step func(*session.Session, context.Context, string) error,
) *cobra.Command {
	return &cobra.Command{
		Use: verb + " PROVIDER", Short: short, Example: "  tilt-prepare " + verb + " ipam-example",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(ctx context.Context, session *session.Session, args []string) error {
			return step(session, ctx, args[0])
		}),
	}
}
