// Package doctor checks the tools, the settings and the cluster, and gives the cure for each finding.
package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Status says how bad a finding is.
type Status string

// The statuses. Only Problem stops `tilt up` from working.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitempty"`
}

type examination struct {
	plan     *plan.Plan
	findings []Finding
}

func (e *examination) ok(check, format string, args ...any) {
	e.findings = append(e.findings, Finding{Check: check, Status: OK, Detail: fmt.Sprintf(format, args...)})
}

func (e *examination) found(status Status, check, detail, cure string) {
	e.findings = append(e.findings, Finding{check, status, detail, cure})
}

// foundError reports an error that ends in its own cure.
func (e *examination) foundError(check string, err error) {
	detail, cure, _ := strings.Cut(err.Error(), "; ")
	e.found(Problem, check, detail, cure)
}

// any reports whether a provider passes a test.
func (e *examination) any(test func(*plan.Provider) bool) bool {
	for i := range e.plan.Providers {
		if test(&e.plan.Providers[i]) {
			return true
		}
	}
	return false
}

// Examine runs every check that it can. prepareErr is why p is nil, if it is.
func Examine(ctx context.Context, p *plan.Plan, prepareErr error, kubeContext string) []Finding {
	e := &examination{plan: p}
	if prepareErr != nil {
		e.plan = &plan.Plan{}
		e.found(Problem, "settings", prepareErr.Error(), "correct these and run the doctor again, since most checks depend on the settings")
	} else {
		e.checkProviders()
	}
	goMinor := e.checkGo(ctx)
	e.checkTilt(ctx)
	e.checkEngine(ctx)
	e.checkDelve(ctx, goMinor)
	if prepareErr == nil {
		e.checkPorts(ctx)
		e.checkCluster(ctx, kubeContext)
	}
	return e.findings
}

func (e *examination) checkProviders() {
	if err := prepare.Failures(e.plan); err != nil {
		e.found(Problem, "providers", err.Error(), "correct that, or take the provider out of enable_providers")
	} else {
		e.ok("providers", "%d prepared", len(e.plan.Providers))
	}
	for _, warning := range e.plan.Warnings {
		check := "settings"
		if strings.Contains(warning, "has no value and no default") {
			check = "variables"
		}
		detail, cure, _ := strings.Cut(warning, "; ")
		e.found(Warning, check, detail, cure)
	}
	if !e.any(func(p *plan.Provider) bool { return len(p.UnsetVariables) > 0 }) {
		e.ok("variables", "each has a value or a default")
	}
}

func (e *examination) checkPorts(ctx context.Context) {
	before := len(e.findings)
	for _, provider := range e.plan.Providers {
		for _, port := range []int{provider.Debug.Port, provider.Debug.MetricsPort, provider.Debug.ProfilerPort} {
			if port == 0 || !ports.Taken("tcp", "127.0.0.1", port) {
				continue
			}
			holder := ports.FindHolder(ctx, "", port)
			if holder.Program == "tilt" || files.IsLocked(workdir.Dir(e.plan.Dir).RunLock(provider.Name)) {
				e.ok("ports", "%d is in use by the running %s", port, provider.Name)
				continue
			}
			e.found(Problem, "ports", fmt.Sprintf("port %d of %s is taken by %s", port, provider.Name, holder),
				fmt.Sprintf("stop that, or change the port under debug.%s", provider.Name))
		}
	}
	if len(e.findings) == before {
		e.ok("ports", "no debug port is taken")
	}
}
