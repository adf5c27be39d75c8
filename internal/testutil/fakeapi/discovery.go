package fakeapi

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// builtIn lists the kinds that are served without a CRD, by API version.
var builtIn = map[string][]string{
	"v1": {
		"Namespace", "ConfigMap", "Secret", "Service", "ServiceAccount", "Pod", "Node",
		"PersistentVolume", "PersistentVolumeClaim",
	},
	"apps/v1":                      {"Deployment", "StatefulSet", "DaemonSet"},
	"batch/v1":                     {"Job"},
	"coordination.k8s.io/v1":       {"Lease"},
	"rbac.authorization.k8s.io/v1": {"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"},
	"apiextensions.k8s.io/v1":      {"CustomResourceDefinition"},
	"admissionregistration.k8s.io/v1": {
		"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration",
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
	},
}

// kinds returns the kinds of each API version: the built-in ones, and those of the stored CRDs.
func (s *Server) kinds() map[string][]metav1.APIResource {
	served := map[string][]metav1.APIResource{}
	add := func(apiVersion, kind, plural string, namespaced bool) {
		served[apiVersion] = append(served[apiVersion], metav1.APIResource{
			Name: plural, Kind: kind, Namespaced: namespaced, Verbs: []string{"create", "delete", "get", "list", "patch"},
		})
	}

	for apiVersion, kinds := range builtIn {
		for _, kind := range kinds {
			clusterWide := manifest.Ref{APIVersion: apiVersion, Kind: kind}.IsClusterWide() ||
				kind == "Node" || kind == "PersistentVolume"
			plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
			add(apiVersion, kind, plural.Resource, !clusterWide)
		}
	}

	for _, o := range s.objects {
		var spec struct {
			Group, Scope string
			Names        struct{ Kind, Plural string }
			Versions     []crdVersion
		}
		if !o.Ref().IsCRD() || o.Get(&spec, "spec") != nil {
			continue
		}
		for _, version := range spec.Versions {
			add(spec.Group+"/"+version.Name, spec.Names.Kind, spec.Names.Plural, spec.Scope == "Namespaced")
		}
	}
	return served
}

// groups returns the API groups other than the core's, with their versions.
func (s *Server) groups() (list metav1.APIGroupList) {
	for _, apiVersion := range slices.Sorted(maps.Keys(s.kinds())) {
		name, version, hasGroup := strings.Cut(apiVersion, "/")
		if !hasGroup {
			continue
		}
		if len(list.Groups) == 0 || list.Groups[len(list.Groups)-1].Name != name {
			list.Groups = append(list.Groups, metav1.APIGroup{Name: name})
		}
		group := &list.Groups[len(list.Groups)-1]
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: apiVersion, Version: version})
	}
	return list
}
