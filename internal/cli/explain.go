package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := a.providerCommand("explain",
		"Show where a provider comes from, its type, arguments and watches, and why it was rebuilt",
		func(s *session.Session, _ context.Context, name string) error {
			provider, err := s.Provider(name)
			if err != nil {
				return err
			}
			explanation, err := inspect.ExplainProvider(s.Plan, s.Settings, provider, s.Secrets)
			if err != nil {
				return err
			}
			return a.print(explanation, explanation.String())
		})
	return a.addFlags(cmd, outputFlag)
}
