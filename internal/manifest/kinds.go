package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// API groups that get special care.
const (
	ClusterGroup     = "cluster.x-k8s.io"
	CertManagerGroup = "cert-manager.io"
	InventoryGroup   = "clusterctl.cluster.x-k8s.io"
)

// ClusterLabel names an object's Cluster.
const ClusterLabel = ClusterGroup + "/cluster-name"

// CRDName returns the name of the CRD for a kind whose plural adds an s.
func CRDName(group, kind string) string { return strings.ToLower(kind) + "s." + group }

// CRDRef identifies the CRD of that name.
func CRDRef(name string) Ref {
	return Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name}
}

// CertificateCRD identifies the CRD by which cert-manager is known to be there.
func CertificateCRD() Ref { return CRDRef("certificates." + CertManagerGroup) }

// CoreRef identifies an object of the core API group.
func CoreRef(kind, namespace, name string) Ref {
	return Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
}

// Empty returns an object that has nothing but its identity.
func (r Ref) Empty() *Object {
	o := &Object{}
	o.SetAPIVersion(r.APIVersion)
	o.SetKind(r.Kind)
	o.SetNamespace(r.Namespace)
	o.SetName(r.Name)
	return o
}

// Any reports whether one of the objects passes a test, such as Ref.IsCRD.
func Any(objects []*Object, test func(Ref) bool) bool {
	return slices.ContainsFunc(objects, func(o *Object) bool { return test(o.Ref()) })
}

// Without returns the objects that fail a test.
func Without(objects []*Object, test func(Ref) bool) []*Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool { return test(o.Ref()) })
}

// IsCertManagerKind reports whether the object is of one of cert-manager's kinds.
func (r Ref) IsCertManagerKind() bool { return r.Group() == CertManagerGroup }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (r Ref) IsCRD() bool { return r.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// IsNamespace reports whether the object is a Namespace.
func (r Ref) IsNamespace() bool { return r.Is("", "Namespace") }

// IsCluster reports whether the object is a Cluster of Cluster API.
func (r Ref) IsCluster() bool { return r.Is(ClusterGroup, "Cluster") }

// IsWorkload reports whether the object keeps pods running.
func (r Ref) IsWorkload() bool { return r.Is("apps", "Deployment", "StatefulSet", "DaemonSet") }

// IsAdmissionWebhook reports whether the object configures admission webhooks.
func (r Ref) IsAdmissionWebhook() bool {
	return r.Is("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
}

// IsExtensionConfig reports whether the object registers a runtime extension.
func (r Ref) IsExtensionConfig() bool { return r.Is("runtime.cluster.x-k8s.io", "ExtensionConfig") }

// IsClusterWide reports whether the object is of one of the usual kinds that have no namespace. Only a cluster knows them all.
func (r Ref) IsClusterWide() bool {
	return r.IsCRD() || r.IsNamespace() || r.IsExtensionConfig() || r.Group() == "admissionregistration.k8s.io" ||
		slices.Contains([]string{"ClusterRole", "ClusterRoleBinding", "ClusterIssuer", "APIService", "PriorityClass", "StorageClass"}, r.Kind)
}

// IsCustom reports whether the object's kind comes from a CRD.
func (r Ref) IsCustom() bool {
	return strings.Contains(r.Group(), ".") && !strings.HasSuffix(r.Group(), ".k8s.io")
}

// RegistryAnnouncement is where a cluster tells Tilt of its local registry (KEP-1755).
var RegistryAnnouncement = CoreRef("ConfigMap", "kube-public", "local-registry-hosting")

// Instance is one object in a cluster. Another that is made under its name later has another UID.
type Instance struct {
	Ref
	UID types.UID `json:"uid"`
}
