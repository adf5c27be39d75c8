package template

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Names returns the names of a plan's templates.
func Names(p *plan.Plan) []string {
	var names []string
	for _, t := range p.Templates {
		names = append(names, t.Name)
	}
	return names
}

// Find returns one of a plan's templates.
func Find(p *plan.Plan, name string) (plan.Template, error) {
	names := Names(p)
	i := slices.Index(names, name)
	if i < 0 {
		return plan.Template{}, errors.Errorf("there is no template %q; %s", name, userfile.Suggest(name, names))
	}
	return p.Templates[i], nil
}

// Uses reports whether a variable's value has a place. Hooks get every value, and so does a ClusterClass that is applied
// for the template.
func (r *Rendered) Uses(p *plan.Plan, variable string) bool {
	if r.HasHooks() {
		return true
	}
	return slices.ContainsFunc(p.Templates, func(t plan.Template) bool {
		mayBeItsClass := t.ClusterClass && !r.ClusterClass
		if t.Name != r.Name && !mayBeItsClass {
			return false
		}
		return slices.ContainsFunc(t.Variables, func(v plan.Variable) bool { return v.Name == variable })
	})
}
