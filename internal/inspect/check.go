package inspect

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// CheckReport is what `check --output json` prints.
type CheckReport struct {
	Findings []check.Finding `json:"findings"`
	// NotChecked says what could not be looked at, and why.
	NotChecked []string `json:"not_checked"`
}

// newCheckReport returns a report whose lists are never null. lack is what the checker could not check, or "".
func newCheckReport(findings []check.Finding, lack string) CheckReport {
	report := CheckReport{Findings: append([]check.Finding{}, findings...), NotChecked: []string{}}
	if lack != "" {
		report.NotChecked = append(report.NotChecked, lack)
	}
	return report
}

// Text returns the report for people.
func (r CheckReport) Text() string {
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

// newChecker returns a checker of the session's cluster, and what that cannot check, or "".
func newChecker(s *session.Session) (checker *check.Checker, lack string) {
	checker = &check.Checker{
		Launched:    func(provider string) time.Time { return s.Loop().ControllerStep(provider).Launched },
		Applied:     s.Loop().ProviderObjects,
		DenialsFile: s.Loop().DenialsFile(),
	}
	var err error
	if s.Plan.Cluster.Embedded {
		checker.Client, err = s.Connect()
	}
	if err == nil {
		checker.Audit, err = auditLog(s)
	}
	if err != nil {
		lack = "hot loops and denied requests, since " + err.Error()
	}
	return checker, lack
}

// auditLog opens the audit log of the session's cluster, or says why there is none.
func auditLog(s *session.Session) (*files.LogReader, error) {
	if !s.Plan.Cluster.Embedded {
		return nil, errors.New("only the embedded cluster has an audit log")
	}
	path := embedded.Of(s.Loop().Dir, s.Log).AuditLog()
	if _, err := os.Stat(path); err != nil {
		return nil, errors.New("the cluster has no audit log until it starts again, after `tilt-prepare stop` and `tilt-prepare cluster stop`")
	}
	return files.OpenLog(path), nil
}

// Check looks for faults, and waits for as long as one is in doubt.
func Check(ctx context.Context, s *session.Session) (CheckReport, error) {
	checker, lack := newChecker(s)
	findings, err := checker.Decide(ctx, s.Plan.Providers, s.Log)
	if err != nil {
		return CheckReport{}, err
	}

	report := newCheckReport(findings, lack)
	for _, provider := range s.Plan.Providers {
		if provider.Error != "" {
			report.NotChecked = append(report.NotChecked, provider.Name+", which cannot be prepared; `tilt-prepare` says why")
		}
	}
	return report, nil
}

// Follow starts the part of `watch` that inspects: it serves the page of `why`, logs each fault as it arises, and keeps
// the fingerprints of the cluster's Secrets. stop ends that.
func Follow(ctx context.Context, s *session.Session) (stop func(), err error) {
	address, stopServing, err := why.Serve(s.Loop().PageFile())
	if err != nil {
		return nil, err
	}
	s.Step.Update(func(step *loop.Step) { step.PageURL = address })

	checker, lack := newChecker(s)
	if lack != "" {
		fmt.Fprintf(s.Log, "Not checked: %s.\n", lack)
	}

	ctx, cancel := context.WithCancel(ctx)
	var followers sync.WaitGroup
	followers.Go(func() { checker.Follow(ctx, func() []plan.Provider { return s.Loop().Load().Providers }, s.Log) })
	if client, err := s.Connect(); err == nil { // The watch of the cluster reports the failure.
		followers.Go(func() { logs.PublishSecrets(ctx, client, s.Loop().ClusterSecrets()) })
	}

	return func() {
		cancel()
		followers.Wait()
		stopServing()
	}, nil
}
