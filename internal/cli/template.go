package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/run"
	"github.com/tilt-prepare/tilt-prepare/internal/run/template"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// templateFlags are the command line's form of a button's inputs.
type templateFlags struct {
	namespace, clusterName string
	set                    []string
	timeout                time.Duration
}

func (f *templateFlags) add(cmd *cobra.Command, withVariables bool) *cobra.Command {
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the cluster's namespace")
	cmd.Flags().StringVar(&f.clusterName, "cluster-name", "", "the cluster's name")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Minute, "how long to wait for the workload cluster")
	if withVariables {
		cmd.Flags().StringArrayVar(&f.set, "set", nil, "a variable, as NAME=VALUE")
	}
	return cmd
}

func (f *templateFlags) inputs() (map[string]string, error) {
	inputs := templatevars.Inputs()
	for _, assignment := range f.set {
		name, value, found := strings.Cut(assignment, "=")
		if !found {
			return nil, wrongCall{errors.New("--set takes NAME=VALUE")}
		}
		inputs[name] = value
	}
	fromFlags := map[string]string{templatevars.Namespace: f.namespace, templatevars.ClusterName: f.clusterName}
	for name, value := range fromFlags {
		if value != "" {
			inputs[name] = value
		}
	}
	return inputs, nil
}

func (f *templateFlags) selection(templateName string) template.Selection {
	inputs, _ := f.inputs() // These verbs have no --set.
	return template.Selection{
		Template:  templateName,
		Namespace: inputs[templatevars.Namespace], ClusterName: inputs[templatevars.ClusterName],
	}
}

// toDelete returns what deleting a template selects. A ClusterClass goes only from the namespace that applying it
// would use, which is the one that its button shows.
func (f *templateFlags) toDelete(session *run.Session, name string) (template.Selection, error) {
	found, err := findTemplate(session.Plan, name)
	selection := f.selection(name)
	if err != nil || !found.ClusterClass || selection.Namespace != "" {
		return selection, err
	}
	if err := session.NeedSettings(); err != nil {
		return selection, err
	}
	selection.Namespace = templatevars.New(found, session.Settings, nil).Namespace()
	return selection, nil
}

// withCluster runs work that waits for a workload cluster, which takes longer than an apply.
func (f *templateFlags) withCluster(
	ctx context.Context, session *run.Session, work func(context.Context, *kube.Client) error,
) error {
	client, err := session.Connect()
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithTimeout(ctx, f.timeout, "--timeout")
	defer cancel()
	return work(ctx, client)
}

func templateNames(p *plan.Plan) []string {
	var names []string
	for _, t := range p.Templates {
		names = append(names, t.Name)
	}
	return names
}

func findTemplate(p *plan.Plan, name string) (plan.Template, error) {
	names := templateNames(p)
	i := slices.Index(names, name)
	if i < 0 {
		return plan.Template{}, errors.Errorf("there is no template %q; %s", name, userfile.Suggest(name, names))
	}
	return p.Templates[i], nil
}

func (f *templateFlags) render(session *run.Session, name string) (*template.Rendered, error) {
	found, err := findTemplate(session.Plan, name)
	if err != nil {
		return nil, err
	}
	inputs, err := f.inputs()
	if err != nil {
		return nil, err
	}
	if err := session.NeedSettings(); err != nil {
		return nil, err
	}
	return template.Render(found, templatevars.New(found, session.Settings, inputs), session.Secrets)
}

func (a *app) templateCommand() *cobra.Command {
	return parent("template", "Create and delete workload clusters and ClusterClasses from templates",
		a.templateListCommand(), a.templateRenderCommand(), a.templateApplyCommand(), a.templateDeleteCommand())
}

func (a *app) templateListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list [PROVIDER]", Short: "List the templates, with the variables that have no value",
		Example: "  tilt-prepare template list",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(_ context.Context, session *run.Session, args []string) error {
			if err := session.NeedSettings(); err != nil {
				return err
			}
			templates := []plan.Template{}
			rows := [][]string{{"TEMPLATE", "PROVIDER", "FILE", "STILL NEEDS"}}
			for _, t := range session.Plan.Templates {
				if len(args) == 0 || t.Provider == args[0] {
					templates = append(templates, t)
					missing := templatevars.New(t, session.Settings, nil).Missing(t)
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
	return flags.add(&cobra.Command{
		Use: "render TEMPLATE", Short: "Print a template with its variables filled in; its Secrets are not masked",
		Example: "  tilt-prepare template render development --cluster-name one",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeTemplate,
		RunE: a.withSession(func(_ context.Context, session *run.Session, args []string) error {
			rendered, err := flags.render(session, args[0])
			if err != nil {
				return err
			}
			if a.output == "json" {
				return printJSON(a.raw, rendered.Objects)
			}
			stream, err := manifest.Encode(rendered.Objects)
			if err == nil {
				_, err = a.raw.Write(stream)
			}
			return err
		}),
	}, true)
}

func (a *app) templateApplyCommand() *cobra.Command {
	var flags templateFlags
	return flags.add(&cobra.Command{
		Use:     "apply TEMPLATE",
		Short:   "Create a cluster, with a fresh name unless one is given, or apply a ClusterClass",
		Example: "  tilt-prepare template apply development --namespace team --set WORKER_MACHINE_COUNT=3",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeTemplate,
		RunE: a.withSession(func(ctx context.Context, session *run.Session, args []string) error {
			rendered, err := flags.render(session, args[0])
			if err != nil {
				return err
			}
			return flags.withCluster(ctx, session, func(ctx context.Context, client *kube.Client) error {
				if err := rendered.ApplyMissingClass(ctx, client, session.Plan, session.Secrets); err != nil {
					return err
				}
				return rendered.Run(ctx, client, session.Plan)
			})
		}),
	}, true)
}

func (a *app) templateDeleteCommand() *cobra.Command {
	var flags templateFlags
	var all bool
	cmd := flags.add(&cobra.Command{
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
		RunE: a.withSession(func(ctx context.Context, session *run.Session, args []string) error {
			selection := flags.selection("")
			if !all {
				var err error
				if selection, err = flags.toDelete(session, args[0]); err != nil {
					return err
				}
			}
			return flags.withCluster(ctx, session, func(ctx context.Context, client *kube.Client) error {
				return template.Delete(ctx, client, session.Plan, selection)
			})
		}),
	}, false)
	cmd.Flags().BoolVar(&all, "all", false, "delete the clusters of every template")
	return cmd
}
