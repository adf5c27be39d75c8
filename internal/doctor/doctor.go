package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Status says how a check turned out.
type Status string

// The statuses. Only Problem stops `tilt up` from working.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
)

// Result is the outcome of one check.
type Result struct {
	Check   string
	Status  Status
	Finding finding.Finding
}

// Detail returns the finding's position and message.
func (r Result) Detail() string {
	return finding.New(r.Finding.Position, r.Finding.Message, "").Error()
}

// MarshalJSON writes the result as `doctor --output json` prints it.
func (r Result) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Check  string `json:"check"`
		Status Status `json:"status"`
		Detail string `json:"detail"`
		Cure   string `json:"cure,omitempty"`
		finding.Position
	}{r.Check, r.Status, r.Detail(), r.Finding.Cure, r.Finding.Position})
}

// examination collects the results of the checks on one plan.
type examination struct {
	plan    *plan.Plan
	results []Result
}

func (e *examination) ok(check, format string, args ...any) {
	e.found(OK, check, fmt.Sprintf(format, args...), "")
}

func (e *examination) found(status Status, check, message, fix string) {
	e.results = append(e.results, Result{check, status, finding.Finding{Message: message, Cure: fix}})
}

// foundError reports each finding in an error as a problem. fix is for those that have none of their own.
func (e *examination) foundError(check string, err error, fix string) {
	var joined interface{ Unwrap() []error }
	var known *finding.Finding
	switch {
	case errors.As(err, &joined):
		for _, each := range joined.Unwrap() {
			e.foundError(check, each, fix)
		}
	case errors.As(err, &known):
		e.results = append(e.results, Result{check, Problem, *finding.New(known.Position, known.Message, cmp.Or(known.Cure, fix))})
	default:
		e.found(Problem, check, err.Error(), fix)
	}
}

// anyProvider reports whether a provider passes a test.
func (e *examination) anyProvider(test func(*plan.Provider) bool) bool {
	for i := range e.plan.Providers {
		if test(&e.plan.Providers[i]) {
			return true
		}
	}
	return false
}

// Subject is what came of preparing.
type Subject struct {
	Project *prepare.Project
	Plan    *plan.Plan
	// Err is why there is no plan, if there is none. IsEmbedded then stands in for the plan's cluster.
	Err        error
	IsEmbedded bool
}

// Examine runs every check that it can.
func Examine(ctx context.Context, subject Subject, connect func() (*kube.Client, error)) []Result {
	e := &examination{plan: subject.Plan}
	if subject.Err != nil {
		e.plan = &plan.Plan{Cluster: plan.Cluster{Embedded: subject.IsEmbedded}}
		e.foundError("settings", subject.Err, "correct that, since most checks depend on the settings")
	} else {
		report := Preflight(e.plan)
		e.checkProviders(report.Failures)
		e.tellSources(subject.Project.Catalog.Enabled)
		e.checkWarnings(report)
	}

	goVersion := e.checkGo(ctx)
	e.checkTilt(ctx)
	if !e.plan.Cluster.Embedded {
		e.checkEngine(ctx)
		e.checkInotify("/proc/sys/fs/inotify")
	}
	e.checkDelve(ctx, goVersion)
	e.checkMacDebugging(ctx, build.HostPlatform)
	if subject.Err == nil {
		e.checkPorts(ctx)
		e.checkCluster(ctx, connect)
	}
	return e.results
}

// Run prepares what a call means, and runs the checks on it. Where nothing points at another cluster, that is what `up`
// would run.
func Run(ctx context.Context, c *session.Call) []Result {
	target, options := c.PlanTarget(session.ToExamine)
	// A failure is tried again, as `up` would, unless that could change the files of a running loop.
	_, options.ForCommand = c.Loop.Running()
	options.KeepOutputs = true

	subject := Subject{IsEmbedded: target.Choices.Cluster == settings.ClusterEmbedded}
	if target.IsEmbedded {
		options, subject.Err = c.WithGuess(ctx, options)
	}

	if subject.Err == nil {
		subject.Project, subject.Plan, subject.Err = c.Prepare(ctx, options)
	}
	return Examine(ctx, subject, func() (*kube.Client, error) { return c.Connect(target, subject.Plan.Cluster) })
}
