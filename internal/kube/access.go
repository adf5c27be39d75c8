package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Access is what a request asks for, as RBAC sees it.
type Access struct {
	// User is left out of the JSON, which is that of a SubjectAccessReview's attributes.
	User        string `json:"-"`
	Verb        string `json:"verb"`
	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
	// Path is set in place of a resource for a request such as /metrics.
	Path string `json:"path,omitempty"`
}

// accountPrefix starts the user name of a service account.
const accountPrefix = "system:serviceaccount:"

// AccountUser returns the user name of a service account.
func AccountUser(namespace, name string) string { return accountPrefix + namespace + ":" + name }

// Account returns the service account that asks for the access.
func (a Access) Account() types.NamespacedName {
	namespace, name, _ := strings.Cut(strings.TrimPrefix(a.User, accountPrefix), ":")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// Target names the resource as kubectl does, or else the path.
func (a Access) Target() string {
	return strings.TrimSuffix(strings.TrimSuffix(a.Resource+"."+a.Group, ".")+"/"+a.Subresource, "/") + a.Path
}

// Marker returns the comment from which controller-gen makes a rule that allows the access.
func (a Access) Marker() string {
	if a.Path != "" {
		return fmt.Sprintf("// +kubebuilder:rbac:urls=%s,verbs=%s", a.Path, a.Verb)
	}

	// A controller's cache answers its reads, and needs all three verbs.
	verbs := a.Verb
	if verbs == "list" || verbs == "watch" {
		verbs = "get;list;watch"
	}
	resource := strings.TrimSuffix(a.Resource+"/"+a.Subresource, "/")
	return fmt.Sprintf("// +kubebuilder:rbac:groups=%s,resources=%s,verbs=%s", cmp.Or(a.Group, `""`), resource, verbs)
}

// Cure says how a provider grants itself the access.
func (a Access) Cure() string { return fmt.Sprintf("add `%s` and generate the manifests", a.Marker()) }

// Denies asks the API server whether a service account lacks an access now. A role may have been a moment late, or
// been fixed since.
func (c *Client) Denies(ctx context.Context, access Access) (bool, error) {
	var review struct {
		Spec struct {
			User        string   `json:"user"`
			Groups      []string `json:"groups"`
			Resource    *Access  `json:"resourceAttributes,omitempty"`
			NonResource *Access  `json:"nonResourceAttributes,omitempty"`
		} `json:"spec"`
		Status struct {
			Allowed bool `json:"allowed"`
		} `json:"status"`
	}
	review.Spec.User = access.User
	review.Spec.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + access.Account().Namespace}
	if access.Path == "" {
		review.Spec.Resource = &access
	} else {
		review.Spec.NonResource = &access
	}

	ctx, cancel := context.WithTimeout(ctx, QuickTimeout)
	defer cancel()
	err := c.Post(ctx, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review, &review)
	return !review.Status.Allowed, err
}

// IsAllowedBy reports whether one of some rules has the access's verb, group and resource.
func (a Access) IsAllowedBy(rules []rbacv1.PolicyRule) bool {
	has := func(list []string, word string) bool {
		return slices.Contains(list, word) || slices.Contains(list, "*")
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return has(rule.APIGroups, a.Group) && has(rule.Resources, a.Resource) && has(rule.Verbs, a.Verb)
	})
}
