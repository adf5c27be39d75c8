package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/doctor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check your tools, settings and cluster, and say how to fix each problem",
		Example: "  tilt-prepare doctor\n  tilt-prepare doctor --output json", Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			results := doctor.Run(ctx, &a.Call)

			problems := 0
			for _, each := range results {
				if each.Status == doctor.Problem {
					problems++
				}
			}
			if err := a.printDiagnosis(results); err != nil || problems == 0 {
				return err
			}
			return errors.Errorf("%d of the checks found a problem", problems)
		}),
	}
	return a.addFlags(cmd, allSharedFlags...)
}

// printDiagnosis prints the results of the checks as --output says. The text has our own colours.
func (a *app) printDiagnosis(results []doctor.Result) error {
	if a.output == "json" {
		return printJSON(a.out, results)
	}

	const indent = "\n                    "
	var text strings.Builder
	for _, each := range results {
		detail := each.Detail()
		if each.Finding.Cure != "" {
			detail += "\nCure: " + each.Finding.Cure
		}
		line := fmt.Sprintf("%-10s %s", each.Check, strings.ReplaceAll(detail, "\n", indent))
		fmt.Fprintln(&text, a.paint(fmt.Sprintf("%-8s", each.Status)), redact.Controls(line))
	}
	_, err := fmt.Fprint(a.raw, text.String())
	return err
}
