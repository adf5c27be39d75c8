// Package templatevars decides the value of each variable in a cluster template.
package templatevars

import (
	"cmp"
	"maps"
	"os"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const (
	// InputPrefix starts the environment variables in which a button's inputs arrive. It keeps an input that was
	// left empty from hiding the user's own variable of that name.
	InputPrefix = "TILT_PREPARE_VAR_"

	// Namespace and ClusterName are the two variables that clusterctl itself sets.
	Namespace   = "NAMESPACE"
	ClusterName = "CLUSTER_NAME"
)

// wellKnown are the defaults that upstream gives every template.
var wellKnown = map[string]string{
	Namespace:                     "default",
	"KUBERNETES_VERSION":          "v1.36.1",
	"CONTROL_PLANE_MACHINE_COUNT": "1",
	"WORKER_MACHINE_COUNT":        "1",
}

// Inputs returns the button inputs in the environment that are not empty.
func Inputs() map[string]string {
	inputs := map[string]string{}
	for _, entry := range os.Environ() {
		key, value, _ := strings.Cut(entry, "=")
		if name, isInput := strings.CutPrefix(key, InputPrefix); isInput && value != "" {
			inputs[name] = value
		}
	}
	return inputs
}

// Values are the variables and commands of one template.
type Values struct {
	// Given holds the flavor's variables and, over them, the inputs.
	Given    map[string]string
	Settings *settings.Settings
	// Before and After are the flavor's commands.
	Before, After []string
}

// New gathers a template's settings. Inputs win over all else.
func New(t plan.Template, s *settings.Settings, inputs map[string]string) Values {
	v := Values{Given: map[string]string{}, Settings: s}
	for _, key := range t.SettingsKeys() {
		flavor := s.Templates[key]
		maps.Copy(v.Given, flavor.Variables)
		if len(flavor.Before) > 0 {
			v.Before = flavor.Before
		}
		if len(flavor.After) > 0 {
			v.After = flavor.After
		}
	}
	maps.Copy(v.Given, inputs)
	return v
}

// FromUser returns a variable's value if the user has set one: in an input, the settings or the environment.
func (v Values) FromUser(name string) (string, bool) {
	if value, found := v.Given[name]; found {
		return value, true
	}
	// A shell's NAMESPACE is rarely meant for this.
	if _, inSettings := v.Settings.KustomizeSubstitutions[name]; name == Namespace && !inSettings {
		return "", false
	}
	return v.Settings.Variable(name)
}

// Lookup returns the user's value of a variable, or else upstream's default.
func (v Values) Lookup(name string) (string, bool) {
	if value, found := v.FromUser(name); found {
		return value, true
	}
	value, found := wellKnown[name]
	return value, found
}

// Namespace returns the namespace for objects that name none.
func (v Values) Namespace() string {
	namespace, _ := v.Lookup(Namespace)
	return cmp.Or(namespace, wellKnown[Namespace])
}

// Missing returns the variables that the user must still give.
func (v Values) Missing(t plan.Template) []string {
	var missing []string
	for _, variable := range t.Variables {
		generated := variable.Name == ClusterName && !t.ClusterClass
		if _, found := v.Lookup(variable.Name); !found && variable.Default == "" && !generated {
			missing = append(missing, variable.Name)
		}
	}
	return missing
}

// Describe says what a variable is if its input stays empty, without giving away a value of the user's.
func (v Values) Describe(variable plan.Variable) string {
	if _, found := v.FromUser(variable.Name); found {
		return "from the settings or the environment"
	}
	return cmp.Or(wellKnown[variable.Name], variable.Default, "required")
}
