package cli

import (
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) runCommand() *cobra.Command {
	return a.providerCommand("run", "Run a provider's controller on this machine", (*session.Session).Run)
}
