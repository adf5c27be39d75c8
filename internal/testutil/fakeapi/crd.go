package fakeapi

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// crdVersion is an item of a CRD's spec.versions.
type crdVersion struct {
	Name    string
	Storage bool
}

// versionsOf returns a CRD's versions, and those in which the live one, if there is one, has stored objects.
func versionsOf(crd, live *manifest.Object) (versions []crdVersion, stored []string) {
	// What is malformed counts as missing.
	_ = crd.Get(&versions, "spec", "versions")
	if live != nil {
		_ = live.Get(&stored, "status", "storedVersions")
	}
	return versions, stored
}

// establish gives a CRD its status. Each version that was ever the one for storage stays among the stored ones.
func establish(crd, live *manifest.Object) {
	versions, stored := versionsOf(crd, live)
	for _, version := range versions {
		if version.Storage && !slices.Contains(stored, version.Name) {
			stored = append(stored, version.Name)
		}
	}

	crd.Set(stored, "status", "storedVersions")
	crd.Set([]metav1.Condition{{Type: "Established", Status: metav1.ConditionTrue}}, "status", "conditions")
}

// droppedVersion returns a stored version of the live object that its replacement lacks, or "".
func droppedVersion(o, live *manifest.Object) string {
	versions, stored := versionsOf(o, live)
	for _, name := range stored {
		if !slices.ContainsFunc(versions, func(version crdVersion) bool { return version.Name == name }) {
			return name
		}
	}
	return ""
}
