package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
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
				return a.loadForTilt(ctx, flags)
			}
			if err := a.makeTools(ctx, flags.tools); err != nil {
				return err
			}
			return a.prepareAndPrint(ctx, flags)
		}),
	}

	cmd.Flags().StringSliceVar(&flags.tools, "tools", nil, "make targets to build first")
	cmd.Flags().BoolVar(&flags.keepGoing, "keep-going", false, "exit with 0 even if a provider fails")
	cmd.Flags().BoolVar(&flags.noCache, "no-cache", false, "render every provider again")
	cmd.Flags().BoolVar(&flags.keepOutputs, "keep-outputs", false, "take what the variables' commands last printed")
	cmd.Flags().BoolVar(&flags.joinsLoop, "join-loop", false, "the Tilt that calls this stays up, and is the folder's loop")
	_ = cmd.Flags().MarkHidden("join-loop")
	return cmd
}

func (a *app) prepareOptions(flags prepareFlags) prepare.Options {
	options := a.target().options
	options.NoCache, options.KeepOutputs = flags.noCache, flags.keepOutputs
	return options
}

// prepareAndPrint prepares, and prints the warnings and the plan.
func (a *app) prepareAndPrint(ctx context.Context, flags prepareFlags) error {
	project, result, err := a.prepare(ctx, a.prepareOptions(flags))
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

// makeTools runs make targets, as upstream does. The tools that upstream needed and we do not may have none.
func (a *app) makeTools(ctx context.Context, targets []string) error {
	for _, target := range targets {
		_, err := command.Command{Args: []string{"make", "--", target}, Script: true}.Output(ctx)
		noTarget := err != nil && strings.Contains(err.Error(), "No rule to make target")
		if noTarget && slices.Contains([]string{"kustomize", "clusterctl", "envsubst"}, target) {
			a.warn([]string{"--tools: there is no make target " + target + ", and tilt-prepare does not need it"})
		} else if err != nil {
			return errors.Wrapf(err, "--tools %s", target)
		}
	}
	return nil
}
