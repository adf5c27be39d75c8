// Package template applies and deletes cluster templates and ClusterClasses.
package template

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

	// NamespaceVariable and ClusterNameVariable are the two variables that clusterctl itself sets.
	NamespaceVariable   = "NAMESPACE"
	ClusterNameVariable = "CLUSTER_NAME"
)

// wellKnown are the defaults that upstream gives every template.
var wellKnown = map[string]string{
	NamespaceVariable: "default", "KUBERNETES_VERSION": "v1.36.1", "CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "1",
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
	// given holds the flavor's variables and, over them, the inputs.
	given         map[string]string
	settings      *settings.Settings
	before, after []string
}

// NewValues gathers a template's settings. Inputs win over all else.
func NewValues(t plan.Template, s *settings.Settings, inputs map[string]string) Values {
	v := Values{given: map[string]string{}, settings: s}
	for _, key := range t.SettingsKeys() {
		flavor := s.Templates[key]
		maps.Copy(v.given, flavor.Variables)
		if len(flavor.Before) > 0 {
			v.before = flavor.Before
		}
		if len(flavor.After) > 0 {
			v.after = flavor.After
		}
	}
	maps.Copy(v.given, inputs)
	return v
}

func (v Values) own(name string) (string, bool) {
	if value, found := v.given[name]; found {
		return value, true
	}
	// A shell's NAMESPACE is rarely meant for this.
	if _, inSettings := v.settings.KustomizeSubstitutions[name]; name == NamespaceVariable && !inSettings {
		return "", false
	}
	return v.settings.Variable(name)
}

func (v Values) lookup(name string) (string, bool) {
	if value, found := v.own(name); found {
		return value, true
	}
	value, found := wellKnown[name]
	return value, found
}

// Namespace returns the namespace for objects that name none.
func (v Values) Namespace() string {
	namespace, _ := v.lookup(NamespaceVariable)
	return cmp.Or(namespace, wellKnown[NamespaceVariable])
}

// Missing returns the variables that the user must still give.
func (v Values) Missing(t plan.Template) []string {
	var missing []string
	for _, variable := range t.Variables {
		if _, found := v.lookup(variable.Name); !found && variable.Default == "" && (variable.Name != ClusterNameVariable || t.ClusterClass) {
			missing = append(missing, variable.Name)
		}
	}
	return missing
}

// Describe says what a variable is if its input stays empty, without giving away a value of the user's.
func (v Values) Describe(variable plan.Variable) string {
	if _, found := v.own(variable.Name); found {
		return "from the settings or the environment"
	}
	return cmp.Or(wellKnown[variable.Name], variable.Default, "required")
}
