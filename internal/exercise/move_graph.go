package exercise

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// The labels, on an object or on its CRD, with which clusterctl moves it alone, or with what it owns.
const moveLabel, moveHierarchyLabel = manifest.InventoryGroup + "/move", manifest.InventoryGroup + "/move-hierarchy"

// clusterSecret matches the name of a Secret that clusterctl gives to a Cluster though it has no owner.
var clusterSecret = regexp.MustCompile(`^(.+)-(kubeconfig|ca|etcd|sa|proxy|apiserver-etcd-client)$`)

var allIsCarried = expectation{
	text: "clusterctl would move each object that the Cluster needs",
	fix:  "give it an owner that belongs to the Cluster, or label it or its CRD with " + moveLabel,
}

// isKnownToClusterctl reports whether a move looks at an object's kind at all.
func (r *run) isKnownToClusterctl(ref manifest.Ref) bool {
	return r.providers.crdOf(ref) != nil || ref.Is("", "Secret", "ConfigMap") || ref.IsCluster() || isClaim(ref)
}

// findLeftBehind returns the objects that clusterctl would not move, and that a provider of the user's has made, or that are of its
// kinds and are referred to. Any other that was applied is the user's to bring along. See
// https://github.com/kubernetes-sigs/cluster-api/blob/v1.14.2/cmd/clusterctl/client/cluster/objectgraph.go
func (r *run) findLeftBehind(now *snapshot) (problems []problem) {
	known := slices.DeleteFunc(slices.Clone(now.objects), func(o *manifest.Object) bool { return !r.isKnownToClusterctl(o.Ref()) })
	carried := withDependents(known, r.startsHierarchy)
	orApplied := withDependents(known, func(o *manifest.Object) bool {
		hasOutsideOwner := slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return r.life.Strangers[owner.UID] })
		return r.startsHierarchy(o) || r.life.hasApplied(o.Ref()) || hasOutsideOwner
	})

	for _, o := range known {
		ref := o.Ref()
		isMade := r.life.historyOf(ref).maker != "" && !slices.Contains(orApplied, o)
		isNeeded := r.providers.ownerOfKind(ref) != "" && slices.ContainsFunc(carried, func(other *manifest.Object) bool { return refersTo(other, ref) })
		if (isMade || isNeeded) && !slices.Contains(carried, o) && !r.hasLabel(o, moveLabel) {
			problems = append(problems, problem{object: ref, text: fmt.Sprintf("clusterctl would leave %s behind", ref)})
		}
	}
	return problems
}

// startsHierarchy reports whether clusterctl moves an object and what it owns, whoever its own owners are.
func (r *run) startsHierarchy(o *manifest.Object) bool {
	switch ref := o.Ref(); {
	case ref.Is("", "Secret") && len(o.GetOwnerReferences()) == 0 && clusterSecret.MatchString(ref.Name):
		return r.life.hasCluster(ref.Namespace, clusterSecret.FindStringSubmatch(ref.Name)[1]) || r.hasLabel(o, moveHierarchyLabel)
	case ref.Is(manifest.ClusterGroup, "Cluster", "ClusterClass"), ref.Is("addons."+manifest.ClusterGroup, "ClusterResourceSet", "ClusterResourceSetBinding"):
		return true
	}
	return r.hasLabel(o, moveHierarchyLabel)
}

// hasLabel reports whether an object or its CRD has a label.
func (r *run) hasLabel(o *manifest.Object, label string) bool {
	_, isOnObject := o.GetLabels()[label]
	_, isOnCRD := cmp.Or(r.providers.crdOf(o.Ref()), &crd{}).Metadata.Labels[label]
	return isOnObject || isOnCRD
}
