package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) downloadCommand() *cobra.Command {
	return &cobra.Command{
		Use: "download", Short: "Download the enabled providers' releases and Go modules into the cache",
		Example: "  tilt-prepare download", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, session *session.Session, _ []string) error { return session.Download(ctx) }),
	}
}
