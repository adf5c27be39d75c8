package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) whyCommand() *cobra.Command {
	var flags templateFlags
	var link bool
	cmd := &cobra.Command{
		Use:   "why [CLUSTER]",
		Short: "Explain why a Cluster, by default the newest, is not ready or is stuck in deletion",
		Example: `  tilt-prepare why
  tilt-prepare why my-cluster --output html > why.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			a.takeClusterArgument(&flags, args)
			report, err := inspect.Why(ctx, s, flags.selection(""))
			switch {
			case err != nil:
				return err
			case link:
				a.warnOfIgnored("beside --link", outputFlag)
				return a.linkPage(report)
			case a.output == "html":
				return report.WritePage(a.out)
			}
			return a.print(report, report.Text())
		}),
	}

	flags.addSelection(cmd)
	cmd.Flags().BoolVar(&link, "link", false, "also write the report as a web page, and print its address")
	return a.addFlags(cmd, allSharedFlags...)
}

// linkPage prints a report, and the address of its page.
func (a *app) linkPage(report *why.Report) error {
	address, err := inspect.WritePage(a.Loop, report)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.out, "%s\nThe page: %s\n", report.Text(), address)
	return err
}
