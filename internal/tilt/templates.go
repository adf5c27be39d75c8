package tilt

import (
	"cmp"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// addTemplates gives each template a resource with its buttons, and each group of them a resource that lists it.
func addTemplates(p *plan.Plan, s *settings.Settings, current *plan.Provider) {
	for _, t := range p.Templates {
		if t.Provider != current.Name {
			continue
		}
		group := current.Label + templatesSuffix
		if t.ClusterClass {
			group = current.Label + classesSuffix
		}
		if !slices.ContainsFunc(p.Resources, func(r plan.Resource) bool { return r.Name == group }) {
			p.Resources = append(p.Resources, groupResource(group, current.Name, t.ClusterClass))
		}
		p.Resources = append(p.Resources, templateResource(group, t, s))
	}
}

// fewTemplates is the most templates that Tilt takes up without delaying the first build by much.
const fewTemplates = 10

// LateResources returns the templates' resources that should wait until the providers have started. Tilt starts no
// build until it has created all objects of a load, and a template has twelve.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/buildcontrol/build_control.go#L33
func LateResources(p *plan.Plan) (names []string) {
	if len(p.Templates) <= fewTemplates {
		return nil
	}

	// Tilt would drop a dependency on a resource that it does not have.
	var needed []string
	for _, resource := range p.Resources {
		needed = append(needed, resource.After...)
	}
	for _, resource := range p.Resources {
		if resource.OnDemand && !slices.Contains(needed, resource.Name) {
			names = append(names, resource.Name)
		}
	}
	return names
}

func input(name, placeholder string) plan.Input {
	return plan.Input{Name: templatevars.InputPrefix + name, Label: name, Placeholder: placeholder}
}

// groupResource returns the resource that lists a provider's templates, or its ClusterClasses.
func groupResource(name, providerName string, classes bool) plan.Resource {
	resource := plan.Resource{
		Name: name, Labels: []string{name}, OnDemand: true, Update: []string{"template", "list", providerName},
	}
	if !classes {
		resource.Buttons = []plan.Button{kubeconfigButton(name), {
			Name: name + ":delete-all", Text: "Delete the clusters of every provider's templates", Icon: "delete_sweep",
			Confirm: true, Command: []string{"template", "delete", "--all"},
		}}
	}
	return resource
}

func kubeconfigButton(resource string, flags ...string) plan.Button {
	return plan.Button{
		Name: resource + ":kubeconfig", Text: "Fetch a kubeconfig", Icon: "key",
		Command: append([]string{"kubeconfig"}, flags...),
		Inputs:  clusterInputs(),
	}
}

// clusterInputs are those of a button that acts on one Cluster.
func clusterInputs() []plan.Input {
	return []plan.Input{input(templatevars.Namespace, "any"), input(templatevars.ClusterName, "the newest")}
}

// templateResource returns a template's resource and buttons. Each input's placeholder says what leaving it empty
// does: where the value would come from but not the value, which may be a secret.
func templateResource(group string, t plan.Template, s *settings.Settings) plan.Resource {
	values := templatevars.New(t, s, nil)
	namespace := input(templatevars.Namespace, values.Namespace())
	apply := plan.Button{
		Name: t.Name + ":apply", Text: "Apply the ClusterClass", Icon: "note_add",
		Command: []string{"template", "apply", t.Name}, Inputs: []plan.Input{namespace},
	}
	remove := plan.Button{
		Name: t.Name + ":delete", Text: "Delete the ClusterClass", Icon: "delete_forever", Confirm: true,
		Command: []string{"template", "delete", t.Name}, Inputs: []plan.Input{namespace},
	}
	var more []plan.Button
	if !t.ClusterClass {
		apply.Text, apply.Icon, remove.Text = "Create a cluster", "add_box", "Delete clusters"
		name := cmp.Or(values.Given[templatevars.ClusterName], "a fresh name")
		apply.Inputs = append(apply.Inputs, input(templatevars.ClusterName, name))
		remove.Inputs = []plan.Input{
			input(templatevars.Namespace, "all"), input(templatevars.ClusterName, "all of this flavor"),
		}
		more = append(more, kubeconfigButton(t.Name, "--template="+t.Name))
	}
	for _, variable := range t.Variables {
		hasInput := variable.Name == templatevars.ClusterName && !t.ClusterClass
		if variable.Name != templatevars.Namespace && !hasInput {
			apply.Inputs = append(apply.Inputs, input(variable.Name, values.Describe(variable)))
		}
	}
	return plan.Resource{
		Name: t.Name, Labels: []string{group}, OnDemand: true, Update: apply.Command,
		Buttons: append([]plan.Button{apply, remove}, more...),
	}
}
