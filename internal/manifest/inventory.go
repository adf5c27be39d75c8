package manifest

import (
	_ "embed" // For the CRD.
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/provider"
)

// The labels that clusterctl goes by.
const (
	ProviderLabel   = "cluster.x-k8s.io/provider"
	ClusterctlLabel = "clusterctl.cluster.x-k8s.io"
	CoreLabel       = "clusterctl.cluster.x-k8s.io/core"
)

// InventoryAPIVersion is that of inventory entries and of metadata.yaml.
const InventoryAPIVersion = InventoryGroup + "/v1alpha3"

// InventoryCRD defines inventory entries.
//
//go:embed crd.yaml
var InventoryCRD []byte

// InventoryEntry is clusterctl's record of an installed provider.
type InventoryEntry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	ProviderName string        `json:"providerName"`
	Type         provider.Type `json:"type"`
	Version      string        `json:"version"`
}

// InventoryRef identifies an entry. With neither namespace nor name, it stands for all.
func InventoryRef(namespace, name string) Ref {
	return Ref{APIVersion: InventoryAPIVersion, Kind: "Provider", Namespace: namespace, Name: name}
}

// TypeEvidence collects from a provider's objects what classification goes by.
func TypeEvidence(objects []*Object) (label string, crdGroups []string) {
	for _, wanted := range []func(Ref) bool{Ref.IsNamespace, Ref.IsWorkload, func(Ref) bool { return true }} {
		for _, o := range objects {
			if label == "" && wanted(o.Ref()) {
				label = o.GetLabels()[ProviderLabel]
			}
		}
	}
	for _, o := range objects {
		if o.Ref().IsCRD() {
			crdGroups = append(crdGroups, o.Text("spec", "group"))
		}
	}
	return label, crdGroups
}

// AddToInventory labels the objects as `clusterctl init` would, and returns them with the provider's entry.
// An Other provider gets no entry, and a label only on its CRDs, by which `clusterctl move` picks kinds.
func AddToInventory(objects []*Object, class provider.Classification, namespace, version string) []*Object {
	if class.Type != provider.Other {
		objects = append(slices.Clone(objects), New(InventoryEntry{
			TypeMeta:     metav1.TypeMeta{APIVersion: InventoryAPIVersion, Kind: "Provider"},
			ObjectMeta:   metav1.ObjectMeta{Namespace: namespace, Name: class.ClusterctlLabel, Labels: map[string]string{CoreLabel: "inventory"}},
			ProviderName: class.ClusterctlName,
			Type:         class.Type,
			Version:      version,
		}))
	}
	for _, o := range objects {
		if class.Type != provider.Other {
			o.SetLabel(ProviderLabel, class.ClusterctlLabel)
		}
		if class.Type != provider.Other || o.Ref().IsCRD() {
			o.SetLabel(ClusterctlLabel, "")
		}
	}
	return objects
}
