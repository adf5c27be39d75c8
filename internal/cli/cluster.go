package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
)

func (a *app) clusterCommand() *cobra.Command {
	start := a.clusterSubcommand("up", "Create and start the cluster, and kind's registry, if they are missing", a.clusterUp)
	a.addFlags(start, allSharedFlags...)

	stop := a.clusterSubcommand("stop", "Stop the embedded cluster, and keep its data", func(ctx context.Context) error {
		return up.StopCluster(ctx, &a.Call)
	})
	a.addFlags(stop, contextFlag, clusterFlag)

	var force bool
	down := a.clusterSubcommand("down", "Delete the cluster, unless it still manages Clusters", func(ctx context.Context) error {
		return up.DeleteCluster(ctx, &a.Call, force)
	})
	a.addFlags(down, targetFlags...)
	down.Flags().BoolVar(&force, "force", false, "delete it even if the machines of its Clusters would be left running")

	config := a.clusterSubcommand("config", "Print kind's configuration", a.printKindConfig)
	a.addFlags(config, settingsFlag, outputFlag)
	return parent("cluster", "Create, stop or delete the management cluster", start, stop, down, config)
}

func (a *app) clusterSubcommand(name, short string, work func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  tilt-prepare cluster " + name, Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error { return work(ctx) }),
	}
}

func (a *app) clusterUp(ctx context.Context) error {
	kubeconfig, err := up.StartCluster(ctx, &a.Call)
	if err != nil {
		return err
	}
	if kubeconfig == "" {
		a.warnOfIgnored("on kind, whose context goes into your own kubeconfig", outputFlag)
		return nil
	}
	fmt.Fprintln(a.Log, "The embedded cluster runs until `tilt-prepare cluster stop`. Its kubeconfig is:")
	return a.printPaths(kubeconfig)
}

func (a *app) printKindConfig(context.Context) error {
	s, err := up.ClusterSettings(&a.Call)
	if err != nil {
		return err
	}

	config, err := kind.Config(s, a.Log)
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
