package cli

import (
	"context"
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cli/attach"
	"github.com/tilt-prepare/tilt-prepare/internal/cli/localrepo"
	"github.com/tilt-prepare/tilt-prepare/internal/cli/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func (a *app) initCommand() *cobra.Command {
	var options scaffold.Options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a Tiltfile, settings and a provider file for this repo, overwriting nothing",
		Example: `  tilt-prepare init
  tilt-prepare init --run host --allow-context my-dev-cluster`,
		Args: cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) (err error) {
			if options.Run != provider.RunPod && options.Run != provider.RunHost {
				return wrongCall{errors.Errorf("--run cannot be %q; use pod or host", options.Run)}
			}
			if options.Dir, err = os.Getwd(); err != nil {
				return err
			}
			defer quietKustomize(a.log)()
			return scaffold.Init(ctx, options, a.log)
		}),
	}
	cmd.Flags().StringVar((*string)(&options.Run), "run", string(provider.RunPod), "where the controller runs: pod or host")
	cmd.Flags().StringArrayVar(&options.AllowedContexts, "allow-context", nil, "a kube context to allow besides local clusters")
	return cmd
}

func (a *app) clusterCommand() *cobra.Command {
	verb := func(name, short string, run func(context.Context, *settings.Settings) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: short, Example: "  tilt-prepare cluster " + name, Args: cobra.NoArgs,
			RunE: work(func(ctx context.Context, _ []string) error {
				s, err := prepare.LoadSettings(a.verbOptions())
				if err != nil {
					return err
				}
				a.warn(s.Warnings)
				return run(ctx, s)
			}),
		}
	}
	var force bool
	down := verb("down", "Delete the cluster, unless it still manages Clusters", func(ctx context.Context, s *settings.Settings) error {
		return kind.New(s, a.log).Down(ctx, force)
	})
	down.Flags().BoolVar(&force, "force", false, "delete it even if the machines of its Clusters would be left running")
	return parent("cluster", "Create or delete the management cluster, with kind",
		verb("up", "Create the cluster and its registry, if they are missing", func(ctx context.Context, s *settings.Settings) error {
			return kind.New(s, a.log).Up(ctx)
		}),
		down,
		verb("config", "Print kind's configuration", func(_ context.Context, s *settings.Settings) error {
			if a.output == "json" {
				return printJSON(a.raw, kind.Config(s))
			}
			data, err := kind.ConfigYAML(s)
			if err == nil {
				_, err = a.raw.Write(data)
			}
			return err
		}),
	)
}

func (a *app) attachCommand() *cobra.Command {
	var editor, dir string
	cmd := &cobra.Command{
		Use:   "attach-config",
		Short: "Write VS Code's and GoLand's configurations for the debug ports",
		Example: `  tilt-prepare attach-config
  tilt-prepare attach-config --editor vscode --dir ../cluster-api-provider-aws`,
		Args: cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) error {
			if editor != "" && editor != "vscode" && editor != "goland" {
				return wrongCall{errors.Errorf("--editor cannot be %q; use vscode or goland", editor)}
			}
			session, err := a.session(ctx)
			if err != nil {
				return err
			}
			paths, err := attach.Write(session.Plan, dir, editor != "goland", editor != "vscode")
			if err != nil {
				return err
			}
			return a.printPaths(paths...)
		}),
	}
	cmd.Flags().StringVar(&editor, "editor", "", "vscode or goland (default: both)")
	cmd.Flags().StringVar(&dir, "dir", ".", "the folder that the editor has open")
	return cmd
}

func (a *app) clusterctlRepoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clusterctl-repo",
		Short:   "Write a clusterctl repository of the enabled providers, and print its configuration's path",
		Example: `  clusterctl --config "$(tilt-prepare clusterctl-repo)" upgrade plan`,
		Args:    cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) error {
			project, result, err := a.prepare(ctx, a.verbOptions())
			if err != nil {
				return err
			}
			defer quietKustomize(a.log)()
			path, err := localrepo.Write(ctx, project, result, a.log)
			if err != nil {
				return err
			}
			return a.printPaths(path)
		}),
	}
}
