package clusterctl

import (
	"maps"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Variables are the values with which clusterctl fills templates as the buttons would.
type Variables struct {
	// Plain go into the configurations, which the e2e framework copies into its artifacts. They stand in the settings as
	// one line, and are no known credential.
	Plain map[string]string
	// Private are all others. They go only into a command's environment.
	Private map[string]string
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
	variables := Variables{Plain: map[string]string{}, Private: map[string]string{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		value, found := values.Lookup(name)
		if !found || name == templatevars.ClusterName || name == templatevars.Namespace {
			continue
		}

		isSecret := secrets.Hide(value) != value || redact.LooksSecret(name) || strings.Contains(value, "\n")
		if values.IsWrittenInSettings(name) && !isSecret {
			variables.Plain[name] = value
		} else {
			variables.Private[name] = value
		}
	}
	return variables
}
