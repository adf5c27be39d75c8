package fakeapi

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// Adopt gives an object an owner, as the controller with that field manager would.
func (s *Server) Adopt(manager, owner, dependent string) {
	s.t.Helper()
	parent := s.Get(owner)
	s.Edit(dependent, func(o *manifest.Object) {
		o.SetOwnerReferences(append(o.GetOwnerReferences(), metav1.OwnerReference{
			APIVersion: parent.GetAPIVersion(), Kind: parent.GetKind(), Name: parent.GetName(), UID: parent.GetUID(),
		}))
	})
	s.Wrote(manager, dependent, `{"f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"`+string(parent.GetUID())+`\"}": {}}}}`)
}

// Wrote notes in an object's managed fields that a manager has written some fields, given as the API server lists them.
func (s *Server) Wrote(manager, name, fields string) {
	s.t.Helper()
	entry := metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: &metav1.FieldsV1{},
	}
	entry.FieldsV1.SetRawBytes([]byte(fields))
	s.Edit(name, func(o *manifest.Object) { o.SetManagedFields(append(o.GetManagedFields(), entry)) })
}

// collectGarbage takes an owner that has gone off its dependents, and deletes those that have no other.
func (s *Server) collectGarbage(gone types.UID) {
	isGone := func(owner metav1.OwnerReference) bool { return owner.UID == gone }
	for _, live := range s.objects {
		if !slices.ContainsFunc(live.GetOwnerReferences(), isGone) {
			continue
		}

		o := live.Copy()
		o.SetOwnerReferences(slices.DeleteFunc(o.GetOwnerReferences(), isGone))
		if len(o.GetOwnerReferences()) == 0 {
			o.SetDeletionTimestamp(new(metav1.Now()))
		}
		s.store(o, live)
	}
}
