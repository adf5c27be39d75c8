//go:build bench

package bench

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// providerArchive is a provider as kubebuilder lays it out, without its CRDs.
//
//go:embed testdata/provider.txtar
var providerArchive string

// sizes are the CRDs of the providers in folders, and the bytes that kustomize prints for each provider.
var sizes = []struct{ crds, bytes int }{{13, 1_175_000}, {2, 599_000}, {2, 737_000}, {6, 160_000}}

// generateCheckout writes providers of the sizes of Cluster API's four, in the same folders.
func generateCheckout(b *testing.B, to, mark string) {
	fixture.Write(b, to+"/go.mod", "module sigs.k8s.io/cluster-api\n")
	for i, folder := range folders {
		name, dir := fmt.Sprint(mark, "p", i), to+"/"+folder
		fixture.Extract(b, dir, strings.ReplaceAll(providerArchive, "NAME", name))
		list := "resources:\n"
		for j := range sizes[i].crds {
			kind := fmt.Sprint("Kind", j)
			crd := strings.TrimSuffix(fixture.CRD(kind, name+".example.com", "v1"), "x-kubernetes-preserve-unknown-fields: true\n")
			var text strings.Builder
			text.WriteString(crd + "properties:\n")
			for field := 0; text.Len() < sizes[i].bytes/sizes[i].crds; field++ {
				writeProperty(&text, fmt.Sprint(name, kind, "Field", field), 10, 2)
			}
			fixture.Write(b, fmt.Sprintf("%s/config/crd/%s.yaml", dir, kind), text.String())
			list += "- " + kind + ".yaml\n"
		}
		fixture.Write(b, dir+"/config/crd/kustomization.yaml", list+"patches:\n- path: conversion.yaml\n  target: {kind: CustomResourceDefinition}\n")
	}
}

// writeProperty writes a property of a schema as controller-gen would, with depth levels of objects below it.
func writeProperty(to *strings.Builder, name string, indent, depth int) {
	lines := []string{
		name + ":", "  description: |-", "    " + name + " is one of the settings that a controller reads,",
		"    and has a default when it is left out.",
	}
	if depth == 0 {
		lines = append(lines, "  maxLength: 256", "  minLength: 1", "  type: string")
	} else {
		lines = append(lines, "  required:", "  - "+name+"a", "  type: object", "  properties:")
	}
	for _, line := range lines {
		fmt.Fprintf(to, "%*s%s\n", indent, "", line)
	}
	for _, child := range []string{"a", "b", "c"}[:min(depth, 1)*3] {
		writeProperty(to, name+child, indent+4, depth-1)
	}
}

// manyObjects returns a folder with one provider that has a number of ConfigMaps.
func manyObjects(b *testing.B, count int) string {
	var objects strings.Builder
	for i := range count {
		fmt.Fprintf(&objects, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c%d\n  namespace: a-system\ndata:\n  a: b\n", i)
	}
	dir := fixture.Dir(b, fixture.Provider("a"), fixture.Settings("", "a"))
	fixture.Write(b, dir+"/a/config/default/more.yaml", objects.String())
	return dir
}
