package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// templateFlags are the command line's form of a button's inputs.
type templateFlags struct {
	namespace, clusterName string
	set                    []string
	timeout                time.Duration
}

// addSelection adds the flags that say which Cluster is meant.
func (f *templateFlags) addSelection(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the cluster's namespace")
	cmd.Flags().StringVar(&f.clusterName, "cluster-name", "", "the cluster's name")
}

func (f *templateFlags) addTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Minute, "how long to wait for the workload cluster")
}

func (f *templateFlags) addVariables(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.set, "set", nil, "a variable, as NAME=VALUE")
}

// takeClusterArgument lets a command's one argument name the Cluster, in place of the flag.
func (a *app) takeClusterArgument(f *templateFlags, args []string) {
	if len(args) > 0 {
		a.warnOfIgnored("beside the cluster's name", "cluster-name")
		f.clusterName = args[0]
	}
}

func (f *templateFlags) inputs() (map[string]string, error) {
	inputs := templatevars.Inputs()
	for _, assignment := range f.set {
		name, value, found := strings.Cut(assignment, "=")
		if !found {
			return nil, session.UsageError{Err: errors.New("--set takes NAME=VALUE")}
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
	inputs, _ := f.inputs() // These commands have no --set.
	return template.Selection{
		Template:  templateName,
		Namespace: inputs[templatevars.Namespace], ClusterName: inputs[templatevars.ClusterName],
	}
}

// toDelete returns what deleting a template selects. A ClusterClass goes only from the namespace that applying it
// would use, which is the one that its button shows.
func (f *templateFlags) toDelete(s *session.Session, name string) (template.Selection, error) {
	found, err := template.Find(s.Plan, name)
	selection := f.selection(name)
	if err != nil || !found.ClusterClass || selection.Namespace != "" {
		return selection, err
	}
	if err := s.NeedSettings(); err != nil {
		return selection, err
	}
	selection.Namespace = templatevars.New(found, s.Settings, nil).Namespace()
	return selection, nil
}

// withCluster runs work that waits for a workload cluster, which takes longer than an apply.
func (f *templateFlags) withCluster(
	ctx context.Context, s *session.Session, work func(context.Context, *kube.Client) error,
) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithTimeout(ctx, f.timeout, "--timeout")
	defer cancel()
	return work(ctx, client)
}

func (f *templateFlags) render(s *session.Session, name string) (*template.Rendered, error) {
	found, err := template.Find(s.Plan, name)
	if err != nil {
		return nil, err
	}
	inputs, err := f.inputs()
	if err != nil {
		return nil, err
	}
	if err := s.NeedSettings(); err != nil {
		return nil, err
	}
	return template.Render(found, templatevars.New(found, s.Settings, inputs), s.Secrets)
}

// warnOfIgnoredInputs warns of the flags whose values a template has no place for.
func (a *app) warnOfIgnoredInputs(f *templateFlags, p *plan.Plan, rendered *template.Rendered) {
	if !rendered.Uses(p, templatevars.ClusterName) {
		a.warnOfIgnored("on "+rendered.Name+", which has no ${"+templatevars.ClusterName+"}", "cluster-name")
	}
	for _, assignment := range f.set {
		if name, _, _ := strings.Cut(assignment, "="); name != templatevars.Namespace && !rendered.Uses(p, name) {
			fmt.Fprintf(a.Log, "Warning: --set %s has no effect on %s, which has no ${%[1]s}.\n", name, rendered.Name)
		}
	}
}

// waitFlag is the value of `template apply --wait`: a goal, or a boolean that stands for the usual one.
type waitFlag struct{ goal template.Goal }

func (w *waitFlag) String() string { return string(w.goal) }

func (w *waitFlag) Type() string { return "goal" }

func (w *waitFlag) Set(text string) error {
	switch isOn, err := strconv.ParseBool(text); {
	case isOn:
		w.goal = template.Available
	case err == nil:
		w.goal = ""
	case text == string(template.Available) || text == string(template.Provisioned):
		w.goal = template.Goal(text)
	default:
		return errors.Errorf("use %s or %s", template.Available, template.Provisioned)
	}
	return nil
}
