package template

import (
	"context"
	"fmt"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// runBefore runs the flavor's before command, if it has one, with KUBECONFIG set to the management cluster.
func (r *Rendered) runBefore(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	if len(r.values.Before) == 0 {
		return nil
	}
	return errors.Wrap(r.run(ctx, client, p, r.values.Before, ""), "the before command failed, so nothing was applied")
}

// runAfter waits for the workload cluster's kubeconfig, and runs the flavor's after command with it, if it has one.
func (r *Rendered) runAfter(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	if len(r.values.After) == 0 {
		return nil
	}
	var kubeconfig string
	if !r.ClusterClass {
		var err error
		if kubeconfig, err = FetchKubeconfig(ctx, client, p, r.cluster()); err != nil {
			return err
		}
	}
	return errors.Wrap(r.run(ctx, client, p, r.values.After, kubeconfig), "the after command failed; the template stays applied")
}

// run hands the variables over in the environment, so that no value is ever read as a command.
func (r *Rendered) run(ctx context.Context, client *kube.Client, p *plan.Plan, args []string, kubeconfig string) error {
	// The user's own kubeconfig may point elsewhere by now.
	management := workdir.Dir(p.Dir).Join("kubeconfig", "management")
	data, err := client.Kubeconfig()
	if err == nil {
		err = files.Write(management, data, files.Private)
	}
	if err != nil {
		return err
	}
	if kubeconfig == "" {
		kubeconfig = management
	}
	var env []string
	for _, variables := range []map[string]string{r.values.Settings.KustomizeSubstitutions, r.values.Given} {
		for name, value := range variables {
			env = append(env, name+"="+value)
		}
	}
	for _, variable := range r.Variables {
		if value, found := r.values.Lookup(variable.Name); found {
			env = append(env, variable.Name+"="+value)
		}
	}
	cluster := r.cluster()
	env = append(env, templatevars.Namespace+"="+cluster.Namespace, templatevars.ClusterName+"="+cluster.Name, "KUBECONFIG="+kubeconfig, "MANAGEMENT_KUBECONFIG="+management)
	fmt.Fprintf(client.Log, "Running %s\n", args[len(args)-1])
	return command.Command{Args: args, Dir: r.values.Settings.Dir, Env: env}.Stream(ctx, client.Log)
}
