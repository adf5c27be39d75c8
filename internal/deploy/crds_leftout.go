package deploy

import (
	"bytes"
	"path/filepath"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// clusterRoles identifies all objects of that kind.
var clusterRoles = manifest.Ref{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"}

// leftOut returns what manifests with no CRD at all leave to another installer, such as a chart: the CRDs in the
// provider's config folder, and the roles there that one of its own aggregates. Manifests that ship some CRDs have
// chosen to leave out the others, and the controller may refuse to run with them.
func leftOut(provider *plan.Provider) []found {
	if provider.CRDs > 0 || provider.Context == "" {
		return nil
	}
	config := filepath.Join(provider.Context, "config")
	all := inFiles(config, "", func(text []byte) []*manifest.Object { return crdsIn(text, "") })
	if len(all) == 0 {
		return nil
	}

	shipped, _ := manifest.ReadFiles(provider.Files...) // Applying reports a file that cannot be read.
	roles := inFiles(config, "", func(text []byte) (objects []*manifest.Object) {
		if bytes.Contains(text, []byte(clusterRoles.Kind)) {
			objects, _ = manifest.Parse("", text) // What does not parse has no CRD to give.
		}
		return slices.DeleteFunc(objects, func(o *manifest.Object) bool { return !isAggregated(o, shipped) })
	})
	return append(all, slices.DeleteFunc(roles, func(role found) bool { return slices.Contains(provider.Inputs, role.inputs[0]) })...)
}

// isAggregated reports whether an object is a role whose rules go into one of some others.
func isAggregated(role *manifest.Object, others []*manifest.Object) bool {
	return role.GetKind() == clusterRoles.Kind && role.Object["rules"] != nil && slices.ContainsFunc(others, func(other *manifest.Object) bool {
		var rule rbacv1.AggregationRule
		_ = other.Get(&rule, "aggregationRule") // The API server reports a malformed one.
		return slices.ContainsFunc(rule.ClusterRoleSelectors, func(written metav1.LabelSelector) bool {
			selector, err := metav1.LabelSelectorAsSelector(&written)
			return err == nil && selector.Matches(labels.Set(role.GetLabels()))
		})
	})
}

// LeftOutCRDs returns the files of all that.
func LeftOutCRDs(provider *plan.Provider) (paths []string) {
	for _, each := range best(leftOut(provider), NeededCRD{}) {
		paths = append(paths, each.inputs...)
	}
	return slices.Compact(paths)
}
