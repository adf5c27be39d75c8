package cli

import (
	"context"
	"fmt"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func (a *app) clusterCommand() *cobra.Command {
	var force bool
	down := a.clusterVerb("down", "Delete the cluster, unless it still manages Clusters",
		a.afterMove(func(ctx context.Context) error { return a.clusterDown(ctx, force) }))
	down.Flags().BoolVar(&force, "force", false, "delete it even if the machines of its Clusters would be left running")

	return parent("cluster", "Create, stop or delete the management cluster",
		a.clusterVerb("up", "Create and start the cluster, and kind's registry, if they are missing", a.afterMove(a.clusterUp)),
		a.clusterVerb("stop", "Stop the embedded cluster, and keep its data", a.afterMove(a.clusterStop)),
		down,
		a.clusterVerb("config", "Print kind's configuration", a.printKindConfig),
	)
}

func (a *app) clusterVerb(name, short string, verb func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  tilt-prepare cluster " + name, Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error { return verb(ctx) }),
	}
}

// afterMove returns work that first fetches the embedded cluster of a folder that has been moved.
func (a *app) afterMove(work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := a.loop.FollowMove(ctx, a.log); err != nil {
			return err
		}
		return work(ctx)
	}
}

// clusterSettings reads the settings alone, since a cluster needs no provider.
func (a *app) clusterSettings() (*settings.Settings, error) {
	project, err := prepare.OpenSettings(a.verbTarget().options)
	if err != nil {
		return nil, err
	}
	a.warn(finding.Texts(project.Settings.Findings))
	return project.Settings, nil
}

// managementCluster returns the cluster that `cluster up` and `cluster down` act on. It fails if the call names another.
func (a *app) managementCluster() (cluster.Cluster, error) {
	// The embedded cluster needs no settings, so a mistake in them does not keep it from being named.
	if a.cluster == settings.ClusterEmbedded || a.kubeContext == plan.EmbeddedContext {
		return embedded.Of(a.loop.Dir, a.log), nil
	}
	s, err := a.clusterSettings()
	if err != nil {
		return nil, err
	}
	if s.ManagementCluster == settings.ClusterEmbedded {
		return embedded.Of(a.loop.Dir, a.log), nil
	}

	if own := kind.Context(s.KindClusterName); a.kubeContext != "" && a.kubeContext != own {
		const format = "--kube-context names %s, but this would act on %s; leave it out, or set kind_cluster_name"
		return nil, wrongCall{errors.Errorf(format, a.kubeContext, own)}
	}
	if s.ManagementCluster == "" && embedded.Of(a.loop.Dir, a.log).Exists() {
		fmt.Fprintln(a.log, "Note: this is for kind. For the folder's embedded cluster, pass --cluster embedded.")
	}
	return kind.New(s, a.log), nil
}

func (a *app) clusterUp(ctx context.Context) error {
	management, err := a.managementCluster()
	if err != nil {
		return err
	}
	own, isEmbedded := management.(*embedded.Cluster)
	if isEmbedded {
		if err := a.loop.ClaimCluster(); err != nil {
			return err
		}
	}
	if err := management.Up(ctx); err != nil {
		return err
	}

	if !isEmbedded {
		a.warnOfIdle("on kind, whose context goes into your own kubeconfig", outputFlag)
		return a.loop.ForgetContext()
	}
	fmt.Fprintln(a.log, "The embedded cluster runs until `tilt-prepare cluster stop`. Its kubeconfig is:")
	return a.printPaths(own.Kubeconfig())
}

// clusterStop reads no settings, so that a mistake in them leaves nothing running.
func (a *app) clusterStop(ctx context.Context) error {
	own := embedded.Of(a.loop.Dir, a.log)
	switch {
	case a.cluster == settings.ClusterKind || a.kubeContext != "" && a.kubeContext != plan.EmbeddedContext:
		return wrongCall{errors.New("only the embedded cluster can be stopped; a kind cluster can only be deleted")}
	case !own.Exists():
		return errors.New("this folder has no embedded cluster, and a kind cluster cannot be stopped, only deleted")
	}

	if err := a.refuseWhileUp(); err != nil {
		return err
	}
	return own.Stop(ctx)
}

func (a *app) clusterDown(ctx context.Context, force bool) error {
	if err := a.refuseWhileUp(); err != nil {
		return err
	}
	management, err := a.managementCluster()
	if err != nil {
		return err
	}

	err = management.Down(ctx, force)
	var refusal cluster.StillManages
	if errors.As(err, &refusal) {
		refusal.Exec = shellquote.Join(append([]string{"tilt-prepare", "exec"}, a.flagsThatReach(management)...)...)
		return refusal
	}
	if err != nil {
		return err
	}
	return a.loop.ForgetContext()
}

// flagsThatReach returns the flags with which `exec` runs on a cluster, with the settings that this call has.
func (a *app) flagsThatReach(management cluster.Cluster) []string {
	flags := []string{"--cluster", settings.ClusterKind}
	if _, isEmbedded := management.(*embedded.Cluster); isEmbedded {
		flags[1] = settings.ClusterEmbedded
	}
	if file := a.verbTarget().options.SettingsFile; file != "" {
		flags = append(flags, "--"+settingsFlag, file)
	}
	return flags
}

func (a *app) refuseWhileUp() error {
	if record, isRunning := a.loop.Running(); isRunning && record.Up.PID != 0 {
		return errors.New("`tilt-prepare up` is running on the cluster; stop that with Ctrl-C first, or with `tilt-prepare stop`")
	}
	return nil
}

func (a *app) printKindConfig(context.Context) error {
	s, err := a.clusterSettings()
	if err != nil {
		return err
	}

	config, err := kind.Config(s, a.log)
	if err != nil {
		return err
	}
	if a.output == "json" {
		return printJSON(a.raw, config)
	}
	data, err := yaml.Marshal(config)
	if err == nil {
		_, err = a.raw.Write(data)
	}
	return err
}
