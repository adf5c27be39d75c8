package cli

import (
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) buildCommand() *cobra.Command {
	return a.providerCommand("build", "Generate and compile a provider's binary", (*session.Session).Build)
}
