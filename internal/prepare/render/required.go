package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// useVariables adds to the variables that a provider uses. missing are all the required variables that have no value.
func useVariables(p *plan.Provider, names, missing []string) {
	all := slices.Concat(p.Variables, names)
	slices.Sort(all)
	p.Variables = slices.Compact(all)

	p.MissingVariables = slices.DeleteFunc(slices.Clone(missing), func(name string) bool {
		return !slices.Contains(p.Variables, name)
	})
}

// checkRequired fails if a provider uses a required variable that has no value.
func checkRequired(spec providerSpec, p *plan.Provider) error {
	if len(p.MissingVariables) == 0 {
		return nil
	}
	message := "these required variables have no value: " + strings.Join(p.MissingVariables, ", ")
	return finding.New(spec.RequiredAt[p.MissingVariables[0]], message, RequiredFix)
}

// UnsetVariable returns the warning about a variable of a provider that has neither a value nor a default.
func UnsetVariable(providerName, name string) *finding.Finding {
	return &finding.Finding{
		Message: fmt.Sprintf("%s: ${%s} has no value and no default, so it is empty", providerName, name),
		Cure:    "set it under kustomize_substitutions in the settings, or in the environment",
	}
}
