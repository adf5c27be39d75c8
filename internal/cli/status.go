package cli

import (
	"context"
	stderrors "errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
)

func (a *app) statusCommand() *cobra.Command {
	var wait bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Print each provider's state; exit with 0 only if all of them run your latest code",
		Example: `  tilt-prepare status
  tilt-prepare status --wait --timeout 5m --output json`,
		Args: cobra.NoArgs,
		RunE: a.work(func(ctx context.Context, _ []string) (err error) {
			var report status.Report
			if wait {
				limited, cancel := status.WithTimeout(ctx, timeout)
				defer cancel()
				report, err = status.NewObserver(a.Loop).Wait(limited, a.Log, status.Report.IsSettled)
			} else {
				a.warnOfIgnored("without --wait", "timeout")
				report = status.NewObserver(a.Loop).Look(ctx)
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}

			// After a timeout, the report says what was still being waited for.
			err = stderrors.Join(err, a.printStatus(report))
			if err == nil && report.State != loop.Ready {
				return exitCode(exitFailed)
			}
			return err
		}),
	}

	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until nothing is building or starting")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "how long to wait (default: no limit)")
	return a.addFlags(cmd, outputFlag)
}

// printStatus prints a report as --output says.
func (a *app) printStatus(report status.Report) error { return a.print(report, statusText(report)) }

// statusText returns a table of the providers, and then each message that does not fit into it.
func statusText(report status.Report) string {
	if report.State == loop.Stopped {
		return "The loop is stopped. `tilt-prepare up` starts it.\n"
	}

	rows, details := [][]string{{"PROVIDER", "DEBUG", "STATE", "MESSAGE"}}, ""
	for _, provider := range report.Providers {
		port := "-"
		if provider.DebugPort != 0 {
			port = strconv.Itoa(provider.DebugPort)
		}
		first, rest, isLong := strings.Cut(provider.Message, "\n")
		if isLong && provider.Message != report.Message {
			details += fmt.Sprintf("\n%s:\n  %s\n", provider.Name, strings.ReplaceAll(rest, "\n", "\n  "))
		}
		rows = append(rows, []string{provider.Name, port, string(provider.State), first})
	}

	text := ""
	if len(report.Providers) > 0 {
		text = table(rows) + details + "\n"
	}
	text += strings.TrimSpace(fmt.Sprintf("The loop is %s. %s", report.State, report.Message)) + "\n"
	if report.TiltURL != "" {
		text += "Tilt:       " + report.TiltURL + "\n"
	}
	if report.Kubeconfig != "" {
		text += "Kubeconfig: " + report.Kubeconfig + "\n"
	}
	return text
}
