package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/host"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// PreflightReport is what is wrong with a plan.
type PreflightReport struct {
	// Failures are the providers and addons that cannot be built or applied as they are.
	Failures []*plan.ProviderError
	// Unset has one finding for each provider whose variables lack a value.
	Unset []*finding.Finding
	// Warnings are the plan's others.
	Warnings []*finding.Finding
	// OnHost is what controllers on the host would have in their pods, and may miss.
	OnHost []*finding.Finding
	// HasNothingToRun is set if the folder has providers of its own to build, and none of them has a program.
	HasNothingToRun bool
}

// Preflight examines a plan. It compiles nothing, and needs no cluster.
func Preflight(p *plan.Plan) PreflightReport {
	report := PreflightReport{Warnings: slices.Clone(p.Findings)}
	var ownWithProgram, ownWithout int
	for i := range p.Providers {
		provider := &p.Providers[i]
		if len(provider.UnsetVariables) > 0 {
			report.Unset = append(report.Unset, unsetVariables(provider))
		}
		for _, name := range provider.UnsetVariables {
			told := *render.UnsetVariable(provider.Name, name)
			report.Warnings = slices.DeleteFunc(report.Warnings, func(warning *finding.Finding) bool { return *warning == told })
		}
		report.OnHost = append(report.OnHost, host.Differences(p, provider)...)

		err := CheckProgram(provider)
		if err != nil {
			report.Failures = append(report.Failures, &plan.ProviderError{Name: provider.Name, Err: err})
		}

		switch {
		case provider.Module != nil || !files.IsWithin(provider.Context, p.Dir):
		case err != nil || errors.As(provider.Cause, new(repo.UnclearMainError)):
			ownWithout++
		case provider.Build != nil:
			ownWithProgram++
		}
	}

	report.Failures = append(report.Failures, p.Failures()...)
	report.HasNothingToRun = ownWithout > 0 && ownWithProgram == 0
	return report
}

// CheckProgram fails if a provider is to be built from a folder that has no main package. Preparing allows that,
// since it needs no Go source.
func CheckProgram(provider *plan.Provider) error {
	build := provider.Build
	// A generator may yet write the main package.
	if build == nil || provider.Module != nil || build.Generate != nil || repo.IsMain(build.Main, cache.NewRecorder(nil)) {
		return nil
	}

	if build.Main == provider.Context && repo.ModuleRoot(build.Main) == "" {
		return &finding.Finding{
			Message: fmt.Sprintf("%s has no go.mod and no main package, and only a controller in Go can be built", provider.Context),
			Cure:    "to run its released image instead, run `tilt-prepare init --cluster kind` and remove `image` from tilt-provider.yaml",
		}
	}
	return &finding.Finding{
		Message: build.Main + " is not a main package", Cure: repo.GoMainFix(provider.Name, filepath.Join("cmd", "NAME")),
	}
}

func unsetVariables(provider *plan.Provider) *finding.Finding {
	names := provider.UnsetVariables
	const fix = "export them before `tilt-prepare up`, or write `kustomize_substitutions: {%s: VALUE}` in tilt-settings.yaml"
	message := "${" + names[0] + "} has no value and no default, so it is empty"
	if len(names) > 1 {
		message = "these variables have no value and no default, so they are empty: " + strings.Join(names, ", ")
	}
	return &finding.Finding{
		Message: provider.Name + ": " + message,
		Cure:    fmt.Sprintf(fix, strings.Join(names, ": VALUE, ")),
	}
}
