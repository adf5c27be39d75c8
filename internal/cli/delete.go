package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) deleteCommand() *cobra.Command {
	var addon bool
	cmd := a.providerCommand("delete", "Delete a provider's workloads and admission webhooks, never its CRDs",
		func(s *session.Session, ctx context.Context, name string) error {
			return s.Delete(ctx, name, addon)
		})
	cmd.Flags().BoolVar(&addon, "addon", false, "treat the name as an additional kustomization or an observability tool")
	return cmd
}
