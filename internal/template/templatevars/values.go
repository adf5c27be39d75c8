// Package templatevars decides the value of each variable in a cluster template.
package templatevars

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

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

// AllTemplates is the key under `templates` for every template.
const AllTemplates = "*"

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
	// Clusterctl is what clusterctl's config file gives for the variables that nothing else sets.
	Clusterctl Clusterctl
}

// New gathers a template's settings. Inputs win over all else.
func New(t plan.Template, s *settings.Settings, inputs map[string]string) Values {
	v := Values{Given: map[string]string{}, Settings: s}
	all := s.Templates[AllTemplates]
	maps.Copy(v.Given, all.Variables)
	// A ClusterClass has no workload cluster, so a step such as a network plugin would go to the management cluster.
	if !t.ClusterClass {
		v.Before, v.After = all.Before, all.After
	}
	for _, key := range t.SettingsKeys() {
		flavor := s.Templates[key]
		maps.Copy(v.Given, flavor.Variables)
		if flavor.Before != nil {
			v.Before = flavor.Before
		}
		if flavor.After != nil {
			v.After = flavor.After
		}
	}
	maps.Copy(v.Given, inputs)

	// Upstream's buttons always set the well-known variables and a cluster's name, so the file never gives those.
	var unset []string
	for _, variable := range t.Variables {
		if _, found := v.Lookup(variable.Name); !found && !isGenerated(t, variable.Name) {
			unset = append(unset, variable.Name)
		}
	}
	v.Clusterctl = readClusterctl(s, unset)
	return v
}

// isGenerated reports whether a variable gets a fresh value if it is given none.
func isGenerated(t plan.Template, name string) bool { return name == ClusterName && !t.ClusterClass }

// FromUser returns a variable's value if the user has set one: in an input, the settings, the environment or
// clusterctl's config file.
func (v Values) FromUser(name string) (string, bool) {
	if value, found := v.Given[name]; found {
		return value, true
	}
	if value, found := v.Clusterctl.Variables[name]; found {
		return value, true
	}

	s := v.Settings
	_, substituted := s.KustomizeSubstitutions[name]
	if value := v.ownKey(name); value != "" && !substituted {
		return value, true
	}
	if name == Namespace {
		// A shell's NAMESPACE is rarely meant for this.
		if _, inSettings := s.Sources()[name]; !inSettings {
			return "", false
		}
	}
	return s.Variable(name)
}

// Lookup returns the user's value of a variable, or else upstream's default.
func (v Values) Lookup(name string) (string, bool) {
	if value, found := v.FromUser(name); found {
		return value, true
	}
	value, found := wellKnown[name]
	return value, found
}

// IsWrittenInSettings reports whether a variable's value stands in the settings themselves, or is upstream's default.
// Any other comes from the environment, a file or a command.
func (v Values) IsWrittenInSettings(name string) bool {
	_, isGiven := v.Given[name]
	_, isSubstituted := v.Settings.KustomizeSubstitutions[name]
	_, isFromUser := v.FromUser(name)
	return isGiven || isSubstituted || v.ownKey(name) != "" || !isFromUser
}

// ownKey returns the value of the settings' key that stands for a variable, or "".
func (v Values) ownKey(name string) string {
	s := v.Settings
	return map[string]string{
		"KUBERNETES_VERSION": s.KubernetesVersion, "CONTROL_PLANE_MACHINE_COUNT": s.ControlPlaneMachineCount,
		"WORKER_MACHINE_COUNT": s.WorkerMachineCount,
	}[name]
}

// Namespace returns the namespace for objects that name none.
func (v Values) Namespace() string {
	namespace, _ := v.Lookup(Namespace)
	return cmp.Or(namespace, wellKnown[Namespace])
}

// Missing returns the variables that the user must still give: those with no value and no default, and the required
// ones that are empty, which count if a hook names them too.
func (v Values) Missing(t plan.Template) []string {
	hookWords := strings.FieldsFunc(strings.Join(slices.Concat(v.Before, v.After), " "), func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	missing := slices.DeleteFunc(hookWords, func(word string) bool { return !v.lacksRequired(word) })
	for _, variable := range t.Variables {
		generated := isGenerated(t, variable.Name)
		_, found := v.Lookup(variable.Name)
		hasNoValue := !found && variable.Default == ""
		isMissing := hasNoValue || v.lacksRequired(variable.Name)
		if !generated && isMissing {
			missing = append(missing, variable.Name)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

func (v Values) lacksRequired(name string) bool {
	value, _ := v.FromUser(name)
	return value == "" && v.Settings.Variables[name].Required
}

// Describe says what a variable is if its input stays empty, without giving away a value of the user's.
func (v Values) Describe(variable plan.Variable) string {
	if v.lacksRequired(variable.Name) {
		return "required"
	}
	if _, found := v.Clusterctl.Variables[variable.Name]; found {
		return "from clusterctl's config file"
	}
	if _, found := v.FromUser(variable.Name); found {
		return "from the settings or the environment"
	}
	return cmp.Or(wellKnown[variable.Name], variable.Default, "required")
}
