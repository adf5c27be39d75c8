package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (a *app) prepareCommand() *cobra.Command {
	var tools []string
	var keepGoing, noCache, keepOutputs bool
	cmd := &cobra.Command{
		Use:   "prepare",
		Short: "Render the enabled providers and write the plan (the default)",
		Example: `  tilt-prepare
  tilt-prepare --tilt-settings-file tilt-settings.example.yaml
  tilt-prepare --output json`,
		Args: cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) error {
			if err := a.makeTools(ctx, tools); err != nil {
				return err
			}
			options := a.options()
			options.NoCache, options.KeepOutputs = noCache, keepOutputs
			project, result, err := a.prepare(ctx, options)
			if a.output == "tilt" && ctx.Err() == nil {
				return a.printLoad(project, result, err)
			}
			if err != nil {
				a.warn(finding.Texts(project.Warnings()))
				return err
			}
			if len(result.Providers) == 0 {
				a.warn([]string{"no provider is enabled; set enable_providers in the settings"})
			}
			a.warn(result.Warnings)
			if err := a.printPlan(result); err != nil {
				return err
			}
			failures := result.Err()
			if failures != nil && keepGoing {
				a.warn([]string{failures.Error()})
				return nil
			}
			return failures
		}),
	}
	cmd.Flags().StringSliceVar(&tools, "tools", nil, "make targets to build first")
	cmd.Flags().BoolVar(&keepGoing, "keep-going", false, "exit with 0 even if a provider fails")
	cmd.Flags().BoolVar(&noCache, "no-cache", false, "render every provider again")
	cmd.Flags().BoolVar(&keepOutputs, "keep-outputs", false, "take what the variables' commands last printed")
	return cmd
}

func (a *app) printPlan(result *plan.Plan) error {
	if a.output == "json" {
		return printJSON(a.raw, result)
	}
	_, err := fmt.Fprint(a.out, a.providerTable(result))
	return err
}

// checkContext fails unless Tilt runs on a cluster that the plan may be applied to.
func (a *app) checkContext(result *plan.Plan) error {
	if result.Cluster.Embedded && a.kubeContext != plan.EmbeddedContext {
		return &finding.Finding{
			Message: "management_cluster is embedded, but Tilt was not started on that cluster",
			Cure:    "run `tilt-prepare up` in place of `tilt up`",
		}
	}
	// With no context at all there is nothing to guard, and every verb that writes checks again.
	if result.Cluster.Embedded || a.kubeContext == "" {
		return nil
	}
	_, err := kube.Guard(a.kubeContext, result.Cluster.AllowedContexts)
	return err
}

// printLoad prints what the Tiltfile needs. A mistake in the input is part of that and no error, since the Tiltfile
// must first learn what to watch for its fix.
func (a *app) printLoad(project *prepare.Project, result *plan.Plan, err error) error {
	load := tilt.Load{Watch: project.Watch(), Warnings: finding.Texts(project.Warnings())}
	if err == nil {
		err = a.checkContext(result)
	}
	if err != nil {
		load.Error = a.secrets.Hide(err.Error())
	} else {
		load.Plan, load.Table = result, a.providerTable(result)
		load.Watch, load.Warnings = result.Watch, slices.Clone(result.Warnings)
		if failures := result.Err(); failures != nil {
			load.Warnings = append(load.Warnings, failures.Error())
		}
	}
	for i, warning := range load.Warnings {
		load.Warnings[i] = a.secrets.Hide(warning)
	}
	if load.Binary, err = os.Executable(); err != nil {
		return err
	}
	return printJSON(a.raw, load)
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
