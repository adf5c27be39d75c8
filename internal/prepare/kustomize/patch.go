package kustomize

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/builtins" // A whole build would not tell that a patch matches nothing.
	"sigs.k8s.io/kustomize/api/hasher"
	"sigs.k8s.io/kustomize/api/ifc"
	"sigs.k8s.io/kustomize/api/resmap"
	kresource "sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Patch applies patches, each of which has its text, to a result. Unlike in a kustomization, one that matches no
// object is a mistake. Errors never quote a patch, which may hold a credential.
func Patch(result Result, patches []provider.Patch) (_ Result, err error) {
	at := patches[0].Position
	defer func() {
		if cause := recover(); cause != nil {
			err = finding.New(at, fmt.Sprintf("kustomize crashed on this patch: %v", cause), "check its form")
		}
	}()

	// The schemas stay hidden, which is faster, unless a patch may change one.
	stream := manifest.Join(result.Documents)
	if slices.ContainsFunc(patches, mayReachSchema) {
		stream, result.Schemas = result.Schemas.Restore(stream), nil
	}

	// kustomize's global schema must be loaded, and stay as it is, while patches are merged.
	schemaState.RLock()
	defer schemaState.RUnlock()
	openapi.Schema()

	factory := resmap.NewFactory(kresource.NewFactory(&hasher.Hasher{}))
	objects, err := factory.NewResMapFromBytes(stream)
	if err != nil {
		return result, finding.New(at, "kustomize cannot read the manifests to patch: "+err.Error(), "")
	}

	for _, patch := range patches {
		at = patch.Position
		if err := applyPatch(factory, objects, patch); err != nil {
			return result, err
		}
	}

	result.Documents, err = printKeepingQuotes(objects)
	return result, err
}

// printKeepingQuotes returns a document for each object. Unlike kustomize's own printer, it keeps the quotes around a
// variable.
func printKeepingQuotes(objects resmap.ResMap) (documents [][]byte, _ error) {
	objects.RemoveBuildAnnotations()
	for _, object := range objects.Resources() {
		document, err := object.RNode.String()
		if err != nil {
			return nil, err
		}
		if !object.IsNilOrEmpty() {
			documents = append(documents, []byte(document))
		}
	}
	return documents, nil
}

// mayReachSchema reports whether a patch names a field under which a CRD has schemas.
func mayReachSchema(patch provider.Patch) bool {
	return strings.Contains(patch.Patch, "versions") || strings.Contains(patch.Patch, "validation")
}

// patchFile is a loader that gives kustomize the text of a patch's file, which has been read already. The patch
// transformer calls no other method.
type patchFile struct {
	ifc.Loader
	text string
}

func (f patchFile) Load(string) ([]byte, error) { return []byte(f.text), nil }

func applyPatch(factory *resmap.Factory, objects resmap.ResMap, patch provider.Patch) error {
	// kustomize trims an inline patch and not a file, so a file's text must reach it as a file to keep its last line end.
	file := patchFile{text: patch.Patch}
	if patch.Path != "" {
		patch.Patch = ""
	}

	var plugin builtins.PatchTransformerPlugin
	config, _ := json.Marshal(patch) // Plain structs always encode.
	if strings.TrimSpace(file.text) == "" || plugin.Config(resmap.NewPluginHelpers(file, nil, factory, nil), config) != nil {
		return finding.New(patch.Position, "this is neither a strategic merge patch nor a JSON patch",
			"give it apiVersion, kind and metadata.name, or make it a list of op, path and value")
	}

	// kustomize would pass over a patch that matches nothing, or quote it in its error.
	merges, _ := factory.RF().SliceFromBytes([]byte(file.text)) // A JSON patch has none.
	switch {
	case patch.Target == nil && len(merges) == 0:
		return finding.New(patch.Position, "a JSON patch needs a target", "add one, such as {kind: Deployment}")
	case patch.Target != nil && len(merges) > 1:
		return finding.New(patch.Position, "a patch with a target can hold only one object", "split it, or remove the target")
	case patch.Target != nil:
		if selected, err := objects.Select(*plugin.Target); err == nil && len(selected) == 0 {
			return noMatch(patch, patch.Target.Kind, objects)
		}
	default:
		for _, merge := range merges {
			if _, err := objects.GetById(merge.OrgId()); err != nil {
				return noMatch(patch, merge.GetKind(), objects)
			}
		}
	}

	if err := plugin.Transform(objects); err != nil {
		return finding.New(patch.Position, "this patch cannot be applied: "+err.Error(), "compare it with the manifests")
	}
	return nil
}

// noMatch returns the error for a patch that matches nothing, with the objects that it may have been meant for.
func noMatch(patch provider.Patch, kind string, objects resmap.ResMap) error {
	var kinds, names []string
	for _, object := range objects.Resources() {
		kinds = append(kinds, object.GetKind())
		if object.GetKind() == kind {
			names = append(names, strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"))
		}
	}

	fix := fmt.Sprintf("name its apiVersion, namespace and name in full; each %s is: %s", kind, strings.Join(names, ", "))
	if len(names) == 0 {
		slices.Sort(kinds)
		fix = "the manifests have these kinds: " + strings.Join(slices.Compact(kinds), ", ")
	}
	return finding.New(patch.Position, "this patch matches no object", fix)
}
