package deploy

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// migrate brings a record of format 1 to the current one. Its entries get their UIDs as their objects are looked at.
func (r *Record) migrate(made time.Time) {
	for i := range r.Objects {
		r.Objects[i].UnverifiedSince = made
	}
	// A template's record was named KIND/TEMPLATE/NAMESPACE/CLUSTER.
	if parts := strings.Split(r.Name, "/"); len(parts) == 4 && slices.Contains([]string{"cluster", "class"}, parts[0]) {
		r.Origin = &Origin{
			ClusterClass: parts[0] == "class", DisplayName: parts[1], Namespace: parts[2], Cluster: parts[3],
		}
	}
}

// recognizeWithoutUID looks at an object that a record of format 1 lists, by the API server's own notes on it. It is the
// one that was applied if this tool has applied fields to it. It was created by this tool if, besides, nobody else
// shows as its creator and it is no older than the record, which was always written first.
func recognizeWithoutUID(live *metav1.ObjectMeta, recordMade time.Time) (same, created bool) {
	i := slices.IndexFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == kube.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
	if i < 0 {
		return false, false
	}
	for _, entry := range live.ManagedFields {
		if isOtherCreator(entry, live) {
			return true, false
		}
	}
	// An object that an earlier record created, for another cluster say, was last applied at its creation.
	appliedAtCreation := live.CreationTimestamp.Equal(live.ManagedFields[i].Time)
	return true, appliedAtCreation || !live.CreationTimestamp.Time.Before(recordMade)
}

// isOtherCreator reports whether a manager other than this tool shows as an object's creator: it is kubectl at the
// moment of creation, or it owns a top-level field such as spec itself, which no later apply takes from it.
func isOtherCreator(entry metav1.ManagedFieldsEntry, live *metav1.ObjectMeta) bool {
	if entry.Manager == kube.FieldManager || entry.Subresource != "" {
		return false
	}
	creators := []string{"kubectl", "kubectl-create", "kubectl-client-side-apply"}
	if slices.Contains(creators, entry.Manager) && live.CreationTimestamp.Equal(entry.Time) {
		return true
	}
	fields, err := fieldsOf(entry)
	// The controller manager fills in the top-level fields of some kinds, such as an aggregated role's rules.
	isUpdate := entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Manager != "kube-controller-manager"
	if err != nil {
		return true
	}
	return isUpdate && fields.Members.Size() > 0
}
