package cli

import (
	"context"
	"fmt"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func (a *app) clusterCommand() *cobra.Command {
	var force bool
	down := a.clusterVerb("down", "Delete the cluster, unless it still manages Clusters",
		func(ctx context.Context, project *prepare.Project) error {
			if err := refuseWhileUp(project.Dir); err != nil {
				return err
			}
			if project.Settings.ManagementCluster == "" && embedded.Of(project.Dir, a.log).Exists() {
				fmt.Fprintln(a.log, "Note: this is for kind. For the folder's embedded cluster, pass --cluster embedded.")
			}
			return a.managementCluster(project).Down(ctx, force)
		})
	down.Flags().BoolVar(&force, "force", false, "delete it even if the machines of its Clusters would be left running")
	return parent("cluster", "Create, stop or delete the management cluster",
		a.clusterVerb("up", "Create and start the cluster, and kind's registry, if they are missing", a.clusterUp),
		a.clusterVerb("stop", "Stop the embedded cluster, and keep its data", a.clusterStop),
		down,
		a.clusterVerb("config", "Print kind's configuration", a.printKindConfig),
	)
}

// clusterVerb returns a verb that needs the settings alone.
func (a *app) clusterVerb(name, short string, verb func(context.Context, *prepare.Project) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  tilt-prepare cluster " + name, Args: cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) error {
			project, err := prepare.OpenSettings(a.verbOptions())
			if err != nil {
				return err
			}
			a.warn(project.Settings.Warnings)
			return verb(ctx, project)
		}),
	}
}

func (a *app) managementCluster(project *prepare.Project) cluster.Cluster {
	if project.Settings.ManagementCluster == settings.ClusterEmbedded {
		return embedded.Of(project.Dir, a.log)
	}
	return kind.New(project.Settings, a.log)
}

func (a *app) clusterUp(ctx context.Context, project *prepare.Project) error {
	management := a.managementCluster(project)
	if err := management.Up(ctx); err != nil {
		return err
	}
	if own, isEmbedded := management.(*embedded.Cluster); isEmbedded {
		fmt.Fprintln(a.log, "The embedded cluster runs until `tilt-prepare cluster stop`. Its kubeconfig is:")
		return a.printPaths(own.Kubeconfig())
	}
	return nil
}

func (a *app) clusterStop(ctx context.Context, project *prepare.Project) error {
	own := embedded.Of(project.Dir, a.log)
	if !own.Exists() {
		return errors.New("this folder has no embedded cluster, and a kind cluster cannot be stopped, only deleted")
	}
	if err := refuseWhileUp(project.Dir); err != nil {
		return err
	}
	return own.Stop(ctx)
}

func refuseWhileUp(dir workdir.Dir) error {
	if files.IsLocked(dir.UpLock()) {
		return errors.New("`tilt-prepare up` is running on the cluster; stop that with Ctrl-C first")
	}
	return nil
}

func (a *app) printKindConfig(_ context.Context, project *prepare.Project) error {
	config, err := kind.Config(project.Settings, a.log)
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
