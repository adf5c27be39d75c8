// Package v1alpha1 is the API of the example IPAM provider.
// +kubebuilder:object:generate=true
// +groupName=ipam.example.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "ipam.example.com", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &AddressPool{}, &AddressPoolList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// AddressPoolSpec says which addresses a pool holds.
type AddressPoolSpec struct {
	// CIDR is the pool's network, such as 10.0.0.0/24.
	CIDR string `json:"cidr"`
}

// AddressPoolStatus is what the controller has worked out.
type AddressPoolStatus struct {
	// Gateway is the address set aside for the router.
	Gateway string `json:"gateway,omitempty"`
}

// AddressPool is a range of IP addresses.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=CIDR,type=string,JSONPath=.spec.cidr
// +kubebuilder:printcolumn:name=Gateway,type=string,JSONPath=.status.gateway
type AddressPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AddressPoolSpec   `json:"spec"`
	Status AddressPoolStatus `json:"status,omitempty"`
}

// AddressPoolList is a list of pools.
// +kubebuilder:object:root=true
type AddressPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AddressPool `json:"items"`
}
