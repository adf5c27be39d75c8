package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cli/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the tools, the settings and the cluster, and give each finding's cure",
		Example: "  tilt-prepare doctor\n  tilt-prepare doctor --output json", Args: cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) error {
			_, result, err := a.prepare(ctx, a.verbOptions())
			findings := doctor.Examine(ctx, result, err, a.kubeContext)
			var text strings.Builder
			problems := 0
			for _, finding := range findings {
				const indent = "\n                    "
				fmt.Fprintf(&text, "%s %-10s %s\n", a.paint(fmt.Sprintf("%-8s", finding.Status)), finding.Check, strings.ReplaceAll(finding.Detail, "\n", indent))
				if finding.Cure != "" {
					fmt.Fprintf(&text, "%sCure: %s\n", indent[1:], finding.Cure)
				}
				if finding.Status == doctor.Problem {
					problems++
				}
			}
			if err := a.print(findings, text.String()); err != nil || problems == 0 {
				return err
			}
			return errors.Errorf("%d of the checks found a problem", problems)
		}),
	}
}
