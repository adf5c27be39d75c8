package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cli/doctor"
	"github.com/tilt-prepare/tilt-prepare/internal/cli/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// wouldBeEmbedded reports whether nothing points a folder with no settings at another cluster than an embedded one.
func (a *app) wouldBeEmbedded() bool {
	tiltfile, _ := os.ReadFile("Tiltfile")
	return a.cluster == settings.ClusterEmbedded || a.cluster == "" && a.kubeContext == "" && !tilt.LoadsOurs(tiltfile)
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the tools, the settings and the cluster, and give each finding's cure",
		Example: "  tilt-prepare doctor\n  tilt-prepare doctor --output json", Args: cobra.NoArgs,
		RunE: work(func(ctx context.Context, _ []string) error {
			options := a.verbOptions()
			// With no settings and no cluster named, what the user is about to run is `up`.
			if !a.hasSettings() && options.SettingsFile == "" && options.Choices.Guess == nil && a.wouldBeEmbedded() {
				options.Choices.Cluster = settings.ClusterEmbedded
				wd, _ := os.Getwd()
				options.Choices.Guess, _ = scaffold.Guess(ctx, userfile.RealPath(wd), a.log) // Preparing finds what is wrong.
			}
			_, result, err := a.prepare(ctx, options)
			results := doctor.Examine(ctx, result, err, a.kubeContext)
			var text strings.Builder
			problems := 0
			for _, each := range results {
				const indent = "\n                    "
				status, detail := a.paint(fmt.Sprintf("%-8s", each.Status)), strings.ReplaceAll(each.Detail(), "\n", indent)
				fmt.Fprintf(&text, "%s %-10s %s\n", status, each.Check, detail)
				if each.Finding.Cure != "" {
					fmt.Fprintf(&text, "%sCure: %s\n", indent[1:], each.Finding.Cure)
				}
				if each.Status == doctor.Problem {
					problems++
				}
			}
			if err := a.print(results, text.String()); err != nil || problems == 0 {
				return err
			}
			return errors.Errorf("%d of the checks found a problem", problems)
		}),
	}
}
