package fakeapi

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
)

// builtIn lists the kinds that are served without a CRD, by API version.
var builtIn = map[string][]string{
	"v1": {
		"Namespace", "ConfigMap", "Secret", "Service", "ServiceAccount", "Pod", "Node",
		"PersistentVolume", "PersistentVolumeClaim",
	},
	"apps/v1":                         {"Deployment", "StatefulSet", "DaemonSet"},
	"batch/v1":                        {"Job"},
	"coordination.k8s.io/v1":          {"Lease"},
	"rbac.authorization.k8s.io/v1":    {"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"},
	"apiextensions.k8s.io/v1":         {"CustomResourceDefinition"},
	"admissionregistration.k8s.io/v1": {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"},
}

// resources returns the kinds of an API version: the built-in ones, and those of the stored CRDs.
func (s *Server) resources(apiVersion string) []metav1.APIResource {
	var resources []metav1.APIResource
	for _, kind := range builtIn[apiVersion] {
		clusterWide := manifest.Ref{APIVersion: apiVersion, Kind: kind}.IsClusterWide() ||
			kind == "Node" || kind == "PersistentVolume"
		resources = append(resources, metav1.APIResource{
			Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: !clusterWide,
		})
	}
	for _, o := range s.objects {
		var spec struct {
			Group, Scope string
			Names        struct{ Kind, Plural string }
			Versions     []struct{ Name string }
		}
		if !o.Ref().IsCRD() || o.Get(&spec, "spec") != nil {
			continue
		}
		for _, version := range spec.Versions {
			if spec.Group+"/"+version.Name == apiVersion {
				resources = append(resources, metav1.APIResource{
					Name: spec.Names.Plural, Kind: spec.Names.Kind, Namespaced: spec.Scope == "Namespaced",
				})
			}
		}
	}
	return resources
}
