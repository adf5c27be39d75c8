package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// prepareFlags are the flags of `prepare`.
type prepareFlags struct {
	tools                                      []string
	keepGoing, noCache, keepOutputs, joinsLoop bool
}

func (a *app) prepareCommand() *cobra.Command {
	var flags prepareFlags
	cmd := &cobra.Command{
		Use:   "prepare",
		Short: "Render the enabled providers and write the plan (the default)",
		Example: `  tilt-prepare
  tilt-prepare --tilt-settings-file tilt-settings.example.yaml
  tilt-prepare --output json`,
		Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			if a.output == "tilt" {
				return a.printLoad(ctx, flags)
			}
			if err := build.MakeTools(ctx, flags.tools, a.Log); err != nil {
				return err
			}
			return a.prepareAndPrint(ctx, flags)
		}),
	}

	cmd.Flags().StringSliceVar(&flags.tools, "tools", nil, "make targets to build first")
	cmd.Flags().BoolVar(&flags.keepGoing, "keep-going", false, "exit with 0 even if a provider fails")
	cmd.Flags().BoolVar(&flags.noCache, "no-cache", false, "render every provider again")
	cmd.Flags().BoolVar(&flags.keepOutputs, "keep-outputs", false, "reuse what the variables' commands last printed")
	cmd.Flags().BoolVar(&flags.joinsLoop, "join-loop", false, "the Tilt that calls this stays up, and is the folder's loop")
	_ = cmd.Flags().MarkHidden("join-loop") // The flag exists.
	return a.addFlags(cmd, allSharedFlags...)
}

func (a *app) prepareOptions(flags prepareFlags) prepare.Options {
	_, options := a.Target(session.ToUse)
	options.NoCache, options.KeepOutputs = flags.noCache, flags.keepOutputs
	return options
}

// printLoad prints what one load of the Tiltfile needs.
func (a *app) printLoad(ctx context.Context, flags prepareFlags) error {
	a.IsLoad = true
	load, err := live.Loader{
		Loop: a.Loop, TiltPID: a.TiltPID,
		KubeContext: a.Flags.KubeContext, SettingsFile: a.SettingsPath(), JoinsLoop: flags.joinsLoop,
		MakeTools: func(ctx context.Context) error { return build.MakeTools(ctx, flags.tools, a.Log) },
		Prepare: func(ctx context.Context) (live.Project, *plan.Plan, error) {
			// A provider may have been enabled since `up --debug`.
			var portsErr error
			if flags.joinsLoop {
				portsErr = a.ReserveDebugPorts(ctx)
			}
			project, result, err := a.Prepare(ctx, a.prepareOptions(flags))
			return project, result, cmp.Or(err, portsErr)
		},
		Table: a.providerTable,
	}.Load(ctx)
	if err != nil {
		return err
	}
	return printJSON(a.raw, load)
}

// prepareAndPrint prepares, and prints the warnings and the plan.
func (a *app) prepareAndPrint(ctx context.Context, flags prepareFlags) error {
	project, result, err := a.Prepare(ctx, a.prepareOptions(flags))
	if err != nil {
		a.warn(finding.Texts(project.Warnings()))
		return err
	}

	if len(result.Providers) == 0 {
		a.warn([]string{"no provider is enabled; set enable_providers in the settings"})
	}
	a.warn(finding.Texts(result.Findings))
	if err := a.printPlan(result); err != nil {
		return err
	}

	failures := result.Err()
	if failures != nil && flags.keepGoing {
		a.warn([]string{failures.Error()})
		return nil
	}
	return failures
}

func (a *app) printPlan(result *plan.Plan) error {
	if a.output == "json" {
		return printJSON(a.raw, result)
	}
	_, err := fmt.Fprint(a.raw, a.providerTable(result))
	return err
}
