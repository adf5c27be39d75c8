package localrepo

import (
	"maps"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/model/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Variables are the values with which clusterctl fills templates as the buttons would.
type Variables struct {
	// Plain go into the configurations.
	Plain map[string]string
	// Secret are NAME=VALUE for a command's environment, since the e2e framework copies its configuration into its artifacts.
	Secret []string
}

// VariablesOf returns the variables that the settings give, and those that a template uses. A flavor's own are left out,
// since clusterctl has one set for all.
func VariablesOf(p *plan.Plan, s *settings.Settings, secrets *redact.Secrets) Variables {
	all := plan.Template{Variables: []plan.Variable{{Name: "KUBERNETES_VERSION"}}}
	for _, template := range p.Templates {
		all.Variables = append(all.Variables, template.Variables...)
	}
	values := templatevars.New(all, s, nil)

	names := slices.Concat(slices.Collect(maps.Keys(s.Sources())), slices.Collect(maps.Keys(values.Given)))
	for _, variable := range all.Variables {
		names = append(names, variable.Name)
	}

	// Each call of clusterctl names its own cluster and namespace.
	variables := Variables{Plain: map[string]string{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		switch value, found := values.Lookup(name); {
		case !found || name == templatevars.ClusterName || name == templatevars.Namespace:
		case secrets.Hide(value) == value && !redact.LooksSecret(name):
			variables.Plain[name] = value
		default:
			variables.Secret = append(variables.Secret, name+"="+value)
		}
	}
	return variables
}
