package check

import (
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// manifests is what was learned from the providers' files.
type manifests struct {
	// digest is that of the files.
	digest    string
	providers []plan.Provider
	accounts  logs.Accounts
	// providerOf maps the name of each CRD to the provider that ships it.
	providerOf map[string]string
	// own has the objects of each provider that is in the user's folders.
	own      map[string][]*manifest.Object
	findings []Finding
}

// read reads the files and checks them, if anything has changed.
func (m *manifests) read(subject Subject) {
	var parts []any
	for _, template := range subject.Templates {
		parts = append(parts, template.File)
	}
	for _, p := range subject.Providers {
		parts = append(parts, p.Name, p.Digest, p.CRDDigest, p.Contract)
	}
	now := digest.Of(parts...)
	if now == m.digest {
		return
	}

	*m = manifests{
		digest: now, providers: subject.Providers, accounts: logs.AccountsOf(subject.Providers),
		providerOf: map[string]string{}, own: map[string][]*manifest.Object{},
	}
	for _, p := range subject.Providers {
		names, _ := manifest.CRDNames(p.Files...) // Applying reports a file that is missing.
		for _, name := range names {
			m.providerOf[name] = p.Name
		}
	}
	for _, p := range subject.Providers {
		if p.IsOwn() && p.Error == "" {
			m.own[p.Name], _ = manifest.ReadFiles(p.Files...) // Applying reports a file that is missing.
			m.findings = slices.Concat(m.findings, m.findBreaches(&p, subject.Templates), findMiswired(&p, m.own[p.Name]), findNoLeases(&p, m.own[p.Name]))
		}
	}
}

func (m *manifests) isOwn(provider string) bool {
	_, isOwn := m.own[provider]
	return isOwn
}

// findBreaches holds a provider's CRDs and templates against the contract.
func (m *manifests) findBreaches(p *plan.Provider, templates []plan.Template) (findings []Finding) {
	objects, shipped := m.own[p.Name], slices.Collect(maps.Keys(m.providerOf))
	breaches := contract.Breaches(objects, p.Type, p.Contract)
	for _, template := range templates {
		if template.Provider == p.Name {
			breaches = append(breaches, contract.UnshippedKinds(template, objects, p.Type, shipped)...)
		}
	}

	for _, breach := range breaches {
		found := newFinding("contract", breach.Kind, p.Name, p.Name+": "+breach.Message, breach.Cure)
		found.Rule = breach.Rule
		if breach.Rule == "unshipped" {
			found.id = p.Name + breach.Kind // One template stands for all that use the kind.
		}
		findings = Merge(findings, found)
	}
	return findings
}

// findNoLeases finds a controller that is shipped to elect a leader, and may not. The loop hides that, since it turns
// the election off.
func findNoLeases(p *plan.Provider, objects []*manifest.Object) []Finding {
	if p.Controller == nil || !p.Controller.ElectsLeader {
		return nil
	}
	controller, err := workload.ReadController(objects, p.Controller)
	if err != nil {
		return nil // Running it reports that.
	}

	access := kube.Access{Verb: "create", Group: "coordination.k8s.io", Resource: "leases"}
	rules, areAll := rulesOf(controller.ServiceAccount(), objects)
	if !areAll || access.IsAllowedBy(rules) {
		return nil
	}
	return []Finding{newFinding("denied", access.Target(), p.Name,
		fmt.Sprintf("%s has leader election on in its manifests, and its account may not create %s, so a released pod would never start to reconcile", p.Name, access.Target()),
		"bind a Role that allows get, create and update on them to the account, as kubebuilder's config/rbac/leader_election_role.yaml does")}
}

// rulesOf returns the rules that some objects bind to a service account. areAll is unset if one of its roles, or all of
// RBAC, is defined elsewhere.
func rulesOf(account string, objects []*manifest.Object) (rules []rbacv1.PolicyRule, areAll bool) {
	// A Role and a ClusterRoleBinding have a part of the fields of these two.
	var roles []rbacv1.ClusterRole
	var bindings []rbacv1.RoleBinding
	for _, o := range objects {
		var role rbacv1.ClusterRole
		var binding rbacv1.RoleBinding
		if o.Ref().Is(rbacv1.GroupName, "Role", "ClusterRole") && o.Get(&role) == nil {
			roles = append(roles, role)
		} else if o.Ref().Is(rbacv1.GroupName, "RoleBinding", "ClusterRoleBinding") && o.Get(&binding) == nil {
			bindings = append(bindings, binding)
		}
	}

	for _, binding := range bindings {
		mayBeTheAccount := func(s rbacv1.Subject) bool { return s.Kind != rbacv1.ServiceAccountKind || s.Name == account }
		if !slices.ContainsFunc(binding.Subjects, mayBeTheAccount) {
			continue
		}
		i := slices.IndexFunc(roles, func(role rbacv1.ClusterRole) bool {
			return role.Kind == binding.RoleRef.Kind && role.Name == binding.RoleRef.Name
		})
		if i < 0 {
			return nil, false
		}
		for _, role := range roles {
			if role.Name == roles[i].Name || aggregates(roles[i], role) {
				rules = append(rules, role.Rules...)
			}
		}
	}
	return rules, len(bindings) > 0
}

// aggregates reports whether a ClusterRole takes in the rules of another.
func aggregates(whole, part rbacv1.ClusterRole) bool {
	return whole.AggregationRule != nil && slices.ContainsFunc(whole.AggregationRule.ClusterRoleSelectors, func(each metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&each)
		return err == nil && selector.Matches(labels.Set(part.Labels))
	})
}
