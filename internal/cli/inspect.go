package cli

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cli/doctor"
	"github.com/tilt-prepare/tilt-prepare/internal/cli/explain"
	"github.com/tilt-prepare/tilt-prepare/internal/run"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/version"
	"github.com/tilt-prepare/tilt-prepare/plan"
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

func (a *app) explainCommand() *cobra.Command {
	return a.providerCommand("explain", "Show where a provider comes from, its type, arguments and watches, and why it was rebuilt",
		func(session *run.Session, _ context.Context, name string) error {
			provider, err := session.Provider(name)
			if err != nil {
				return err
			}
			explanation, err := explain.Provider(session.Plan, provider, session.Secrets)
			if err != nil {
				return err
			}
			return a.print(explanation, explanation.String())
		})
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  tilt-prepare version --output json", Args: cobra.NoArgs,
		RunE: work(func(context.Context, []string) error {
			info := struct {
				Version    string `json:"version"`
				Go         string `json:"go"`
				Platform   string `json:"platform"`
				PlanFormat int    `json:"plan_format"`
			}{version.Own(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, plan.FormatVersion}
			return a.print(info, fmt.Sprintf("tilt-prepare %s (%s, %s)\n", info.Version, info.Go, info.Platform))
		}),
	}
}

// print prints a value as JSON, or its text, with secrets masked.
func (a *app) print(value any, text string) error {
	if a.output == "json" {
		return printJSON(a.out, value)
	}
	_, err := fmt.Fprint(a.out, text)
	return err
}
