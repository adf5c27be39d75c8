package cli

import (
	"context"
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/run"
)

// providerCommand returns a verb that takes one provider's name.
func (a *app) providerCommand(verb, short string, step func(*run.Session, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " PROVIDER", Short: short, Example: "  tilt-prepare " + verb + " ipam-example",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(ctx context.Context, session *run.Session, args []string) error {
			return step(session, ctx, args[0])
		}),
	}
}

func (a *app) buildCommand() *cobra.Command {
	return a.providerCommand("build", "Generate and compile a provider's binary", (*run.Session).Build)
}

func (a *app) runCommand() *cobra.Command {
	return a.providerCommand("run", "Run a provider's controller on this machine", (*run.Session).Run)
}

func (a *app) deleteCommand() *cobra.Command {
	var addon bool
	cmd := a.providerCommand("delete", "Delete a provider's workloads and admission webhooks, never its CRDs",
		func(session *run.Session, ctx context.Context, name string) error {
			return session.Delete(ctx, name, addon)
		})
	cmd.Flags().BoolVar(&addon, "addon", false, "the name is an additional kustomization's or an observability tool's")
	return cmd
}

func (a *app) imageCommand() *cobra.Command {
	var ref string
	const short = "Build a provider's image with podman, and push or load it"
	cmd := a.providerCommand("image", short, func(session *run.Session, ctx context.Context, name string) error {
		if ref == "" {
			return wrongCall{errors.New("--ref is missing")}
		}
		return session.BuildImage(ctx, name, ref)
	})
	cmd.Example += " --ref localhost:5000/ipam-example:dev"
	cmd.Flags().StringVar(&ref, "ref", os.Getenv("EXPECTED_REF"), "the image's name and tag; Tilt sets $EXPECTED_REF")
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	options := run.ApplyOptions{Workloads: a.raw}
	var addon, inventoryCRD, certManager bool
	cmd := &cobra.Command{
		Use:   "apply PROVIDER",
		Short: "Apply a provider's manifests, and print its workloads",
		Example: `  tilt-prepare apply ipam-example
  tilt-prepare apply ipam-example --image localhost:5000/ipam-example:dev
  tilt-prepare apply --inventory-crd
  tilt-prepare apply --cert-manager
  tilt-prepare apply --addon grafana`,
		ValidArgsFunction: completeProvider,
		Args: func(cmd *cobra.Command, args []string) error {
			if inventoryCRD || certManager {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: a.withSession(func(ctx context.Context, session *run.Session, args []string) error {
			switch {
			case inventoryCRD:
				return session.ApplyInventoryCRD(ctx)
			case certManager:
				return session.ApplyCertManager(ctx, options.Wait)
			case addon:
				return session.ApplyAddon(ctx, args[0], options)
			}
			return session.Apply(ctx, args[0], options)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", os.Getenv("TILT_IMAGE_0"), "the image with the built binary; Tilt sets $TILT_IMAGE_0")
	flags.BoolVar(&options.Wait, "wait", true, "wait until the pod is ready and the webhooks answer")
	flags.BoolVar(&addon, "addon", false, "the name is an additional kustomization's or an observability tool's")
	flags.BoolVar(&inventoryCRD, "inventory-crd", false, "create clusterctl's Provider CRD instead")
	flags.BoolVar(&certManager, "cert-manager", false, "install cert-manager instead, if it is needed and missing")
	cmd.MarkFlagsMutuallyExclusive("addon", "inventory-crd", "cert-manager")
	return cmd
}

func (a *app) downloadCommand() *cobra.Command {
	return &cobra.Command{
		Use: "download", Short: "Download the Cluster API release into the cache", Example: "  tilt-prepare download", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, session *run.Session, _ []string) error { return session.Download(ctx) }),
	}
}
