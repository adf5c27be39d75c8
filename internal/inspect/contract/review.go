package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Breach is a rule that a CRD breaks.
type Breach struct {
	// Rule is one of label, versions, scope, name, list-kind, template, fields, scale, access, metadata and unshipped.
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

// Breaches returns those in the CRDs of a provider. released is the contract that its metadata.yaml names, or "".
func Breaches(objects []*manifest.Object, providerType provider.Type, released string) (breaches []Breach) {
	reviews := reviewsOf(objects, providerType)
	var labelled []*review
	for _, r := range reviews {
		// A kind with none of the role's fields, beside one that has them, only has a name like it.
		peers := slices.DeleteFunc(slices.Clone(reviews), func(other *review) bool { return other.role != r.role })
		if r.playsRole() || !slices.ContainsFunc(peers, func(peer *review) bool { return !peer.isTemplate() && peer.playsRole() }) {
			r.checkAll(peers, objects)
			breaches = append(breaches, r.breaches...)
		}
		if r.claim() != "" {
			labelled = append(labelled, r)
		}
	}

	// A provider may move one kind at a time to the next contract.
	isReleased := func(r *review) bool { return r.Metadata.Labels[labelPrefix+released] != "" }
	if released != "" && len(labelled) > 0 && !slices.ContainsFunc(labelled, isReleased) && !isTolerated(released, labelled[0].claim()) {
		breaches = append(breaches, Breach{
			Rule: "metadata", Kind: "metadata.yaml",
			Message: fmt.Sprintf("metadata.yaml gives the newest series the contract %s, which clusterctl goes by, and the CRDs are labelled %s",
				released, labelled[0].claim()),
			Cure: fmt.Sprintf("set `contract: %s` for that series, or add a series for the next release", labelled[0].claim()),
		})
	}
	return breaches
}

// isTolerated reports whether each core that clusterctl pairs with a released contract can use CRDs of another.
// See GetCompatibleVersions in the core's internal/contract/version.go.
func isTolerated(released, claimed string) bool { return released == v1beta2 && claimed == v1beta1 }

// reviewsOf returns a review for each CRD that seems to have a role. No CRD says which, so this goes by the names of
// the kind and of its group. The provider's own type stands in for a group that has a name of its own.
func reviewsOf(objects []*manifest.Object, providerType provider.Type) (reviews []*review) {
	for _, o := range objects {
		// The API server refuses a malformed CRD in better words.
		r := &review{crd: new(crd)}
		if !o.Ref().IsCRD() || o.Get(r.crd) != nil {
			continue
		}

		first, _, _ := strings.Cut(r.Spec.Group, ".")
		groupType, isByConvention := groupTypes[first]
		r.role, _ = roleOf(r.Spec.Names.Kind, cmp.Or(groupType, providerType))
		if r.role == nil {
			continue
		}
		if isByConvention || r.claim() != "" || r.hasTellingField() {
			reviews = append(reviews, r)
		}
	}
	return reviews
}

// hasTellingField reports whether the kind declares a field that only a contract would ask for. Many APIs have status.ready.
func (r *review) hasTellingField() bool {
	return slices.ContainsFunc(r.Spec.Versions, func(v manifest.CRDVersion) bool {
		return slices.ContainsFunc(r.role.fields, func(f field) bool {
			found, _ := v.TypeOf(f.path)
			return found != "" && f.need == awaited && f.path != readyPath
		})
	})
}

// fields returns those of the kind's role, under either contract.
func (r *review) fields() []field {
	if r.isTemplate() {
		return []field{{path: "spec.template", schemaType: "object", need: declared}}
	}
	return r.role.fields
}

// playsRole reports whether any version of the kind has any of the fields that it would need.
func (r *review) playsRole() bool {
	return slices.ContainsFunc(r.Spec.Versions, func(v manifest.CRDVersion) bool {
		return slices.ContainsFunc(r.fields(), func(f field) bool { return f.need != optional && v.Has(f.path) })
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
func (r *review) checkVersions() *manifest.CRDVersion {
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

// missingFields returns the fields that a version needs under a contract and lacks, each with its type.
func (r *review) missingFields(v *manifest.CRDVersion, contract string) (missing []string) {
	for _, f := range fieldsUnder(contract, r.fields()) {
		condition, _ := v.TypeOf(f.condition)
		isExcused := f.need == optional || (f.condition != "" && condition == "") || (f.alternative != "" && v.Has(f.alternative))
		if found, isOpen := v.TypeOf(f.path); found != f.schemaType && !isOpen && !isExcused {
			missing = append(missing, fmt.Sprintf("%s (%s)", f.path, f.schemaType))
		}
	}
	return missing
}

func (r *review) checkFields(used *manifest.CRDVersion) {
	claim := r.claim()
	other := map[string]string{v1beta1: v1beta2, v1beta2: v1beta1}[claim]
	if missing := r.missingFields(used, claim); len(missing) > 0 {
		message := fmt.Sprintf("%s lacks what the core reads of its role, %s, under the %s contract: %s", used.Name, r.role.name, claim, strings.Join(missing, ", "))
		fix := "add each to the Go type, and generate the CRDs"
		if len(r.missingFields(used, other)) == 0 {
			fix = fmt.Sprintf("it has the fields of %s, so correct the label to `%s%s: %s`; or else %s", other, labelPrefix, other, used.Name, fix)
		}
		r.add("fields", message, fix)
		return
	}

	for _, f := range fieldsUnder(claim, r.fields()) {
		if found, _ := used.TypeOf(f.path); f.need == optional && found != "" && found != f.schemaType {
			r.add("fields", fmt.Sprintf("%s gives %s the type %s, on which the core fails under the %s contract", used.Name, f.path, found, claim),
				fmt.Sprintf("give it the type %s, and generate the CRDs", f.schemaType))
		}
	}

	if count, _ := used.TypeOf(replicasPath); r.role == controlPlane && count != "" && used.Subresources.Scale == nil {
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
	verbs = slices.DeleteFunc(verbs, func(verb string) bool {
		return kube.Access{Verb: verb, Group: r.Spec.Group, Resource: r.Spec.Names.Plural}.IsAllowedBy(rules)
	})
	if len(verbs) > 0 {
		r.add("access", fmt.Sprintf("is in the group %s, where the core may not %s it", r.Spec.Group, strings.Join(verbs, ", ")),
			fmt.Sprintf("allow that in a ClusterRole with the label `%s: \"true\"`", aggregateLabel))
	}
}
