package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/doctor"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// doctorTarget returns what to examine. Where nothing points at another cluster, that is what `up` would run, and the error
// is why `up` would find nothing.
func (a *app) doctorTarget(ctx context.Context) (t target, err error) {
	t = a.verbTarget()
	// A failure is tried again, as `up` would, unless that could change the files of a running loop.
	_, t.options.ForVerb = a.loop.Running()
	t.options.KeepOutputs = true

	project, _ := prepare.OpenSettings(t.options) // Preparing finds what is wrong.
	if project.Settings == nil || t.options.Choices.Guess != nil {
		return t, nil
	}

	tiltfile, _ := os.ReadFile("Tiltfile")
	isUnnamed := t.options.Choices.Cluster == "" && t.context == "" && !tilt.LoadsOurs(tiltfile)
	if isUnnamed && up.DefaultsToEmbedded(project.Settings, a.loop.LastUp()) {
		t.options.Choices.Cluster = settings.ClusterEmbedded
	}
	if cmp.Or(t.options.Choices.Cluster, project.Settings.ManagementCluster) == settings.ClusterEmbedded {
		t.options.Choices.Guess, err = up.Guess(ctx, project, settings.ClusterEmbedded)
	}
	return t, err
}

// examine prepares what `up` would run, and runs the checks on it.
func (a *app) examine(ctx context.Context) []doctor.Result {
	t, err := a.doctorTarget(ctx)
	subject := doctor.Subject{Err: err, IsEmbedded: t.options.Choices.Cluster == settings.ClusterEmbedded}
	if err == nil {
		subject.Project, subject.Plan, subject.Err = a.prepare(ctx, t.options)
	}
	return doctor.Examine(ctx, subject, func() (*kube.Client, error) { return a.connect(t, subject.Plan.Cluster) })
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the tools, the settings and the cluster, and give each finding's cure",
		Example: "  tilt-prepare doctor\n  tilt-prepare doctor --output json", Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) error {
			results := a.examine(ctx)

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
