package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// checkReport is what `check --output json` prints.
type checkReport struct {
	Findings []check.Finding `json:"findings"`
	// NotChecked says what could not be looked at, and why.
	NotChecked []string `json:"not_checked"`
}

// newCheckReport returns a report whose lists are never null. lack is what the checker could not check, or "".
func newCheckReport(findings []check.Finding, lack string) checkReport {
	report := checkReport{Findings: append([]check.Finding{}, findings...), NotChecked: []string{}}
	if lack != "" {
		report.NotChecked = append(report.NotChecked, lack)
	}
	return report
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Find hot loops, denied requests and CRDs that break their contract; exit with 1 if there is one",
		Example: "  tilt-prepare check", Args: cobra.NoArgs,
		RunE: a.withSession(func(ctx context.Context, session *session.Session, _ []string) error {
			checker, lack := a.checker(session)
			findings, err := checker.Decide(ctx, session.Plan.Providers, a.log)
			if err != nil {
				return err
			}

			report := newCheckReport(findings, lack)
			for _, provider := range session.Plan.Providers {
				if provider.Error != "" {
					report.NotChecked = append(report.NotChecked, provider.Name+", which cannot be prepared; `tilt-prepare` says why")
				}
			}
			if err := a.print(report, report.text()); err != nil || len(findings) == 0 {
				return err
			}
			return exitCode(exitFailed)
		}),
	}
}

func (r checkReport) text() string {
	var text strings.Builder
	for _, found := range r.Findings {
		fmt.Fprintf(&text, "%s: %s\n  %s\n", found.Check, found.Message, found.Cure)
	}
	if len(r.Findings) == 0 {
		text.WriteString("No fault was found.\n")
	}
	for _, lack := range r.NotChecked {
		fmt.Fprintf(&text, "Not checked: %s.\n", lack)
	}
	return text.String()
}

// checker returns a checker of the session's cluster, and what that cannot check, or "".
func (a *app) checker(session *session.Session) (checker *check.Checker, lack string) {
	checker = &check.Checker{
		Launched:    func(provider string) time.Time { return a.loop.ControllerStep(provider).Launched },
		DenialsFile: a.loop.DenialsFile(),
	}
	var err error
	if session.Plan.Cluster.Embedded {
		checker.Client, err = session.Connect()
	}
	if err == nil {
		checker.Audit, err = a.auditLog(session.Plan)
	}
	if err != nil {
		lack = "hot loops and denied requests, since " + err.Error()
	}
	return checker, lack
}

// auditLog opens the audit log of a plan's cluster, or says why there is none.
func (a *app) auditLog(p *plan.Plan) (*files.LogReader, error) {
	if !p.Cluster.Embedded {
		return nil, errors.New("only the embedded cluster has an audit log")
	}
	path := embedded.Of(a.loop.Dir, a.log).AuditLog()
	if _, err := os.Stat(path); err != nil {
		return nil, errors.New("the cluster has no audit log until it starts again, after `tilt-prepare stop` and `tilt-prepare cluster stop`")
	}
	return files.OpenLog(path), nil
}
