package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (a *app) templateCommand() *cobra.Command {
	return parent("template", "Create and delete workload clusters and ClusterClasses from templates",
		a.addFlags(a.templateListCommand(), allSharedFlags...),
		a.templateRenderCommand(), a.templateApplyCommand(), a.templateDeleteCommand())
}

func (a *app) templateListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list [PROVIDER]", Short: "List the templates, with the variables that have no value",
		Example: "  tilt-prepare template list",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(_ context.Context, s *session.Session, args []string) error {
			if err := s.NeedSettings(); err != nil {
				return err
			}
			templates := []plan.Template{}
			rows := [][]string{{"TEMPLATE", "PROVIDER", "FILE", "STILL NEEDS"}}
			for _, t := range s.Plan.Templates {
				if len(args) == 0 || t.Provider == args[0] {
					templates = append(templates, t)
					missing := templatevars.New(t, s.Settings, nil).Missing(t)
					rows = append(rows, []string{t.Name, t.Provider, cmp.Or(t.Folder, t.File), strings.Join(missing, " ")})
				}
			}
			if a.output == "json" {
				return printJSON(a.raw, templates)
			}
			_, err := fmt.Fprint(a.out, table(rows))
			return err
		}),
	}
}

func (a *app) templateRenderCommand() *cobra.Command {
	var flags templateFlags
	cmd := &cobra.Command{
		Use: "render TEMPLATE", Short: "Print a template with its variables filled in; its Secrets are not masked",
		Example: "  tilt-prepare template render development --cluster-name one",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeTemplate,
		RunE: a.withSession(func(_ context.Context, s *session.Session, args []string) error {
			rendered, err := flags.render(s, args[0])
			if err != nil {
				return err
			}
			a.warnOfIgnoredInputs(&flags, s.Plan, rendered)

			if a.output == "json" {
				return printJSON(a.raw, rendered.Objects)
			}
			stream, err := manifest.Encode(rendered.Objects)
			if err == nil {
				_, err = a.raw.Write(stream)
			}
			return err
		}),
	}

	flags.addSelection(cmd)
	flags.addVariables(cmd)
	return a.addFlags(cmd, allSharedFlags...)
}

func (a *app) templateApplyCommand() *cobra.Command {
	var flags templateFlags
	var wait waitFlag
	cmd := &cobra.Command{
		Use:   "apply TEMPLATE",
		Short: "Create a cluster, with a fresh name unless one is given, or apply a ClusterClass",
		Example: `  tilt-prepare template apply development --namespace team --set WORKER_MACHINE_COUNT=3
  tilt-prepare template apply development --wait --output json
  tilt-prepare template apply development --wait=provisioned`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeTemplate,
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			rendered, err := flags.render(s, args[0])
			if err != nil {
				return err
			}
			a.warnOfIgnoredInputs(&flags, s.Plan, rendered)
			a.warnIfNoControllerRuns(s.Plan)

			return flags.withCluster(ctx, s, func(ctx context.Context, client *kube.Client) error {
				return a.applyTemplate(ctx, client, s, rendered, wait.goal)
			})
		}),
	}

	flags.addSelection(cmd)
	flags.addVariables(cmd)
	flags.addTimeout(cmd)
	const usage = "wait until the Cluster is available, or with =provisioned until its infrastructure and first Machines are there"
	cmd.Flags().VarPF(&wait, "wait", "", usage).NoOptDefVal = string(template.Available)
	return a.addFlags(cmd, allSharedFlags...)
}

// applyTemplate applies a template, prints the result, and waits if it is asked to.
func (a *app) applyTemplate(
	ctx context.Context, client *kube.Client, s *session.Session, rendered *template.Rendered, goal template.Goal,
) error {
	if err := rendered.ApplyWithClass(ctx, client, s.Plan, s.Secrets); err != nil {
		return err
	}

	// This comes before the wait, so that a script learns the name of a cluster that never becomes available.
	result := rendered.Result()
	if a.output == "json" {
		if err := printJSON(a.raw, result); err != nil {
			return err
		}
	}

	if result.Cluster == nil {
		a.warnOfIgnored("on a template with no Cluster", "wait")
	} else if goal != "" {
		return template.Await(ctx, client, *result.Cluster, goal, s.Secrets)
	}
	return nil
}

// warnIfNoControllerRuns warns that Clusters can neither come nor go while a controller on the host does not run.
func (a *app) warnIfNoControllerRuns(p *plan.Plan) {
	isMissing := func(provider plan.Provider) bool {
		return provider.OnHost() && provider.Controller != nil && !a.Loop.RunsController(provider.Name)
	}
	if _, isRunning := a.Loop.Running(); !isRunning && slices.ContainsFunc(p.Providers, isMissing) {
		a.warn([]string{"no loop runs, so the controllers and their webhooks do not; run this under `tilt-prepare exec --`"})
	}
}

func (a *app) templateDeleteCommand() *cobra.Command {
	var flags templateFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "delete TEMPLATE",
		Short: "Delete a template's clusters, wait for them, and then delete their other objects",
		Example: `  tilt-prepare template delete development --cluster-name one
  tilt-prepare template delete --all`,
		ValidArgsFunction: completeTemplate,
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			selection := flags.selection("")
			if !all {
				var err error
				selection, err = flags.toDelete(s, args[0])
				if err != nil {
					return err
				}
			}
			a.warnIfNoControllerRuns(s.Plan)

			return flags.withCluster(ctx, s, func(ctx context.Context, client *kube.Client) error {
				return template.Delete(ctx, client, s.Plan, selection)
			})
		}),
	}

	flags.addSelection(cmd)
	flags.addTimeout(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "delete the clusters of every template")
	return a.addFlags(cmd, targetFlags...)
}
