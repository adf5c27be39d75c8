package template

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// HasHooks reports whether the flavor has a before or an after command.
func (r *Rendered) HasHooks() bool { return len(r.values.Before)+len(r.values.After) > 0 }

// RunBefore runs the flavor's before command, if it has one, with KUBECONFIG set to the management cluster.
func (r *Rendered) RunBefore(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	if len(r.values.Before) == 0 {
		return nil
	}
	err := r.run(ctx, client, p, r.values.Before, "")
	return errors.Wrap(err, "the before command failed, so nothing was applied")
}

// RunAfter waits for the workload cluster's API server, and runs the flavor's after command on it, if it has one.
func (r *Rendered) RunAfter(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	if len(r.values.After) == 0 {
		return nil
	}
	var kubeconfig string
	if !r.ClusterClass {
		var err error
		kubeconfig, err = awaitAPIServer(ctx, client, p, r.cluster())
		if err != nil {
			return err
		}
	}
	err := r.run(ctx, client, p, r.values.After, kubeconfig)
	return errors.Wrap(err, "the after command failed; the template stays applied")
}

// run runs a hook with a kubeconfig, or the management cluster's for "".
func (r *Rendered) run(ctx context.Context, client *kube.Client, p *plan.Plan, args []string, kubeconfig string) error {
	env, release, err := r.Environment(client, p, kubeconfig)
	if err != nil {
		return err
	}
	defer release()

	fmt.Fprintf(client.Log, "Running %s\n", redact.From(ctx).Hide(args[len(args)-1]))
	return command.Command{Args: args, Dir: r.values.Settings.Dir, Env: env, Script: true}.Stream(ctx, client.Log)
}

// Environment returns the variables for a user's command about the template, with a kubeconfig or the management
// cluster's for "". They are passed this way so that no value is ever read as a command. A value that is too large goes
// into a file. That may be a credential, so call release once the command has ended.
func (r *Rendered) Environment(client *kube.Client, p *plan.Plan, kubeconfig string) (env []string, release func(), _ error) {
	// This is a copy of the guarded context, since the user's own kubeconfig may point elsewhere by now.
	management := workdir.Dir(p.Dir).Join("kubeconfig", "management")
	data, err := client.Kubeconfig()
	if err == nil {
		err = files.Write(management, data, files.Private)
	}
	if err != nil {
		return nil, nil, err
	}

	variables := r.hookVariables()
	for name, path := range map[string]string{"KUBECONFIG": cmp.Or(kubeconfig, management), "MANAGEMENT_KUBECONFIG": management} {
		variables[name], err = loop.Of(workdir.Dir(p.Dir)).WithoutColon(path)
		if err != nil {
			return nil, nil, err
		}
	}

	scratch, err := os.MkdirTemp(filepath.Dir(management), "variables-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = os.RemoveAll(scratch) } // It is private, and nothing else could remove it.
	env, err = command.Environment(variables, scratch, client.Log)
	if err != nil {
		release()
	}
	return env, release, err
}

// hookVariables returns the variables of the settings and those of the template.
func (r *Rendered) hookVariables() map[string]string {
	variables := map[string]string{}
	s := r.values.Settings
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.Sources())), slices.Collect(maps.Keys(s.Variables))) {
		if value, found := s.Variable(name); found {
			variables[name] = value
		}
	}
	maps.Copy(variables, r.values.Given)
	for _, variable := range r.Variables {
		if value, found := r.values.Lookup(variable.Name); found {
			variables[variable.Name] = value
		}
	}
	cluster := r.cluster()
	variables[templatevars.Namespace], variables[templatevars.ClusterName] = cluster.Namespace, cluster.Name
	return variables
}
