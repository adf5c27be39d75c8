package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) downloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "download", Short: "Download the enabled providers' releases and Go modules into the cache",
		Example: "  tilt-prepare download", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, s *session.Session, _ []string) error { return s.Download(ctx) }),
	}
	return a.addFlags(cmd, targetFlags...)
}
