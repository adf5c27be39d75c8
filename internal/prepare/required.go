package prepare

import (
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/variables"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const requiredCure = "set each in the environment, in one of env_files, or under kustomize_substitutions in the settings"

// useVariables notes variables that the provider uses.
func (r *providerRenderer) useVariables(names []string) {
	all := slices.Concat(r.Provider.Variables, names)
	slices.Sort(all)
	r.Provider.Variables = slices.Compact(all)
	r.Provider.MissingVariables = slices.DeleteFunc(slices.Clone(r.spec.Missing), func(name string) bool {
		return !slices.Contains(r.Provider.Variables, name)
	})
}

// checkRequired fails if the provider uses a required variable that has no value.
func (r *providerRenderer) checkRequired() error {
	missing := r.Provider.MissingVariables
	if len(missing) == 0 {
		return nil
	}
	message := "these required variables have no value: " + strings.Join(missing, ", ")
	return finding.New(r.required(missing[0]), message, requiredCure)
}

// otherMissingVariables warns of the required variables without a value that fail no provider.
func (p *Project) otherMissingVariables(result *plan.Plan) []*finding.Finding {
	missing := slices.DeleteFunc(variables.Missing(p.Settings), func(name string) bool {
		return slices.ContainsFunc(result.Providers, func(current plan.Provider) bool {
			return slices.Contains(current.MissingVariables, name)
		})
	})
	if len(missing) == 0 {
		return nil
	}
	message := "these required variables have no value, so what uses them will fail: " + strings.Join(missing, ", ")
	return []*finding.Finding{finding.New(p.requiredAt(missing[0]), message, requiredCure)}
}

func (p *Project) requiredAt(name string) finding.Position {
	return p.Settings.Position("variables", name, "required")
}
