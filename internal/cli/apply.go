package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) applyCommand() *cobra.Command {
	options := session.ApplyOptions{Workloads: a.raw}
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
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			switch {
			case inventoryCRD:
				a.warnOfIgnored("with --inventory-crd", "image", "wait")
				return s.ApplyInventoryCRD(ctx)
			case certManager:
				a.warnOfIgnored("with --cert-manager", "image")
				return s.ApplyCertManager(ctx, options.Wait)
			case addon:
				a.warnOfIgnored("with --addon", "image", "wait")
				return s.ApplyAddon(ctx, args[0], options)
			}

			if provider := s.Plan.Provider(args[0]); provider != nil && provider.Controller == nil {
				a.warnOfIgnored("on a provider with no controller of yours", "image")
			} else if provider != nil && provider.OnHost() {
				a.warnOfIgnored("on a provider on the host", "image", "wait")
			}
			return s.Apply(ctx, args[0], options)
		}),
	}

	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", os.Getenv("TILT_IMAGE_0"), "the image with the built binary; Tilt sets $TILT_IMAGE_0")
	flags.BoolVar(&options.Wait, "wait", true, "wait until the pod is ready and the webhooks answer")
	flags.BoolVar(&addon, "addon", false, "treat the name as an additional kustomization or an observability tool")
	flags.BoolVar(&inventoryCRD, "inventory-crd", false, "create clusterctl's Provider CRD instead")
	flags.BoolVar(&certManager, "cert-manager", false, "install cert-manager instead, if it is needed and missing")
	cmd.MarkFlagsMutuallyExclusive("addon", "inventory-crd", "cert-manager")
	return a.addFlags(cmd, targetFlags...)
}
