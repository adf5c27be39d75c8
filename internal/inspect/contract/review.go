package check

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Breach is a rule that a CRD breaks.
type Breach struct {
	// Rule is one of label, versions, scope, name, list-kind, template, fields, scale and access.
	Rule    string
	Kind    string
	Message string
	Cure    string
}

// review holds one CRD while the rules are applied to it.
type review struct {
	*crd
	role     *role
	breaches []Breach
}

// ContractBreaches returns the breaches in a provider's objects.
func ContractBreaches(objects []*manifest.Object, providerType provider.Type) (breaches []Breach) {
	var reviews []*review
	for _, o := range objects {
		// The API server refuses a malformed CRD in better words.
		if c := new(crd); o.Ref().IsCRD() && o.Get(c) == nil && roleOf(c, providerType) != nil {
			reviews = append(reviews, &review{crd: c, role: roleOf(c, providerType)})
		}
	}

	for _, r := range reviews {
		// A kind with none of the role's fields, beside one that has them, only has a name like it.
		peers := slices.DeleteFunc(slices.Clone(reviews), func(other *review) bool { return other.role != r.role })
		if r.playsRole() || !slices.ContainsFunc(peers, func(peer *review) bool { return !peer.isTemplate() && peer.playsRole() }) {
			r.checkAll(peers, objects)
			breaches = append(breaches, r.breaches...)
		}
	}
	return breaches
}

// fields returns those of the kind's role, under either contract.
func (r *review) fields() []field {
	if r.isTemplate() {
		return []field{{path: "spec.template", schemaType: "object"}}
	}
	return r.role.fields
}

// playsRole reports whether any version of the kind has any of those fields.
func (r *review) playsRole() bool {
	return slices.ContainsFunc(r.Spec.Versions, func(v crdVersion) bool {
		return slices.ContainsFunc(r.fields(), func(f field) bool {
			found, isOpen := v.typeOf(f.path)
			return found != "" || isOpen
		})
	})
}

func (r *review) add(rule, message, fix string) {
	kind := r.Spec.Names.Kind
	r.breaches = append(r.breaches, Breach{rule, kind, kind + " " + message, fmt.Sprintf("%s (the book's contracts/%s)", fix, r.role.page)})
}

// checkAll applies the rules. peers are the provider's kinds of the same role.
func (r *review) checkAll(peers []*review, objects []*manifest.Object) {
	if r.claim() == "" {
		r.add("label", "has no label for the v1beta1 or v1beta2 contract, so the core cannot choose a version of it",
			fmt.Sprintf("label its CRD `%s%s: VERSION`, as in config/crd/kustomization.yaml", labelPrefix, v1beta2))
		return
	}

	r.checkNames()
	r.checkAccess(objects)
	if used := r.checkVersions(); used != nil {
		r.checkFields(used)
	}

	// A second kind of a role may be one that only the provider's own control plane creates.
	if r.role.needsTemplate && !slices.ContainsFunc(peers, (*review).isTemplate) {
		r.add("template", "has no "+r.Spec.Names.Kind+"Template, so no MachineDeployment can use it", "add that kind, with spec.template.spec")
	}
}

func (r *review) isTemplate() bool { return strings.HasSuffix(r.Spec.Names.Kind, "Template") }

func (r *review) checkNames() {
	names := r.Spec.Names
	if r.Spec.Scope != "Namespaced" {
		r.add("scope", "is not namespaced, and the core looks for it in the Cluster's namespace", "set `// +kubebuilder:resource:scope=Namespaced`")
	}

	// The core makes the plural by English rules, which add an s to the last word of each role.
	if plural := strings.ToLower(names.Kind) + "s"; names.Plural != plural {
		r.add("name", fmt.Sprintf("has the plural %s, and the core looks for the CRD %s.%s", names.Plural, plural, r.Spec.Group),
			fmt.Sprintf("set `// +kubebuilder:resource:path=%s`", plural))
	}
	if list := names.Kind + "List"; names.ListKind != "" && names.ListKind != list {
		r.add("list-kind", fmt.Sprintf("has the list kind %s, and the core asks for %s", names.ListKind, list), "rename the list type")
	}
}

// checkVersions returns the version that the core would use, or nil if that is not served.
func (r *review) checkVersions() *crdVersion {
	claimed := r.claimedVersions()
	label := labelPrefix + r.claim()
	used := r.version(claimed[len(claimed)-1])
	if used == nil || !used.Served {
		r.add("versions", fmt.Sprintf("does not serve %s, which the core takes from its label %s", claimed[len(claimed)-1], label),
			"list only served versions there, joined by _")
		return nil
	}
	return used
}

func (r *review) checkFields(used *crdVersion) {
	var missing []string
	for _, f := range r.fields() {
		if f.contract != "" && f.contract != r.claim() {
			continue
		}
		if condition, _ := used.typeOf(f.condition); f.condition != "" && condition == "" {
			continue
		}
		if found, isOpen := used.typeOf(f.path); found != f.schemaType && !isOpen {
			missing = append(missing, fmt.Sprintf("%s (%s)", f.path, f.schemaType))
		}
	}
	if len(missing) > 0 {
		r.add("fields", fmt.Sprintf("%s lacks what the %s contract makes mandatory for its role, %s: %s",
			used.Name, r.claim(), r.role.name, strings.Join(missing, ", ")), "add each to the Go type, and generate the CRDs")
	}

	if count, _ := used.typeOf(replicas); r.role.name == "ControlPlane" && count != "" && used.Subresources.Scale == nil {
		r.add("scale", used.Name+" has spec.replicas and no scale subresource",
			"add `// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector`")
	}
}

// aggregateLabel adds a ClusterRole's rules to the core's own.
const aggregateLabel = labelPrefix + "aggregate-to-manager"

// checkAccess looks for a role that lets the core manage a kind outside the API groups that it has by itself.
func (r *review) checkAccess(objects []*manifest.Object) {
	first, rest, _ := strings.Cut(r.Spec.Group, ".")
	if _, isKnown := groupTypes[first]; isKnown && rest == manifest.ClusterGroup {
		return
	}

	var rules []rbacv1.PolicyRule
	for _, o := range objects {
		var role rbacv1.ClusterRole
		if o.Ref().Is(rbacv1.GroupName, "ClusterRole") && o.Get(&role) == nil && role.Labels[aggregateLabel] == "true" {
			rules = append(rules, role.Rules...)
		}
	}

	// The core only reads a template, and notes its owner.
	verbs := []string{"get", "list", "watch", "patch", "update", "create", "delete"}
	if r.isTemplate() {
		verbs = verbs[:5]
	}
	has := func(list []string, word string) bool {
		return slices.Contains(list, word) || slices.Contains(list, "*")
	}
	verbs = slices.DeleteFunc(verbs, func(verb string) bool {
		return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
			return has(rule.APIGroups, r.Spec.Group) && has(rule.Resources, r.Spec.Names.Plural) && has(rule.Verbs, verb)
		})
	})
	if len(verbs) > 0 {
		r.add("access", fmt.Sprintf("is in the group %s, where the core may not %s it", r.Spec.Group, strings.Join(verbs, ", ")),
			fmt.Sprintf("allow that in a ClusterRole with the label `%s: \"true\"`", aggregateLabel))
	}
}
