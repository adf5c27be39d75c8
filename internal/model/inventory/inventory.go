// Package inventory gives providers the objects and labels by which clusterctl knows them.
package inventory

import (
	_ "embed" // For the CRD.
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// The labels that clusterctl goes by.
const (
	ProviderLabel   = "cluster.x-k8s.io/provider"
	ClusterctlLabel = "clusterctl.cluster.x-k8s.io"
	CoreLabel       = "clusterctl.cluster.x-k8s.io/core"
)

// APIVersion is that of inventory entries and of metadata.yaml.
const APIVersion = manifest.InventoryGroup + "/v1alpha3"

// CRD defines inventory entries.
//
//go:embed crd.yaml
var CRD []byte

// Entry is clusterctl's record of an installed provider.
type Entry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	ProviderName string        `json:"providerName"`
	Type         provider.Type `json:"type"`
	Version      string        `json:"version"`
}

// Ref identifies an entry. With neither namespace nor name, it stands for all.
func Ref(namespace, name string) manifest.Ref {
	return manifest.Ref{APIVersion: APIVersion, Kind: "Provider", Namespace: namespace, Name: name}
}

// Evidence collects from a provider's objects what classification goes by.
func Evidence(objects []*manifest.Object) (label string, crdGroups []string) {
	for _, wanted := range []func(manifest.Ref) bool{manifest.Ref.IsNamespace, manifest.Ref.IsWorkload, func(manifest.Ref) bool { return true }} {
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

// Register labels the objects as `clusterctl init` would, and returns them with the provider's entry.
// An Other provider gets no entry, and a label only on its CRDs, by which `clusterctl move` picks kinds.
func Register(objects []*manifest.Object, class provider.Classification, namespace, version string) []*manifest.Object {
	if class.Type != provider.Other {
		objects = append(slices.Clone(objects), manifest.New(Entry{
			TypeMeta:     metav1.TypeMeta{APIVersion: APIVersion, Kind: "Provider"},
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
