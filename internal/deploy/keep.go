package deploy

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// keepValues gives an object the cluster's values for the fields that applying it would blank.
func keepValues(
	ctx context.Context, client *kube.Client, o *manifest.Object, unset []manifest.Field, ours bool, log io.Writer,
) error {
	paths := blankPaths(o, unset, ours)
	if len(paths) == 0 {
		return nil
	}
	live := &manifest.Object{}
	if _, err := client.Get(ctx, o.Ref(), live); err != nil {
		return err
	}
	for _, path := range paths {
		if value := valueAt(live, path); !isEmpty(value) && value != valueAt(o, path) {
			o.Set(value, path...)
			fmt.Fprintf(log, "Kept the cluster's %s of %s, which the manifests would blank\n",
				strings.Join(path, "."), o.Ref())
		}
	}
	return nil
}

// blankPaths returns the fields that lack a value: those with an unset variable, and the empty keys of a Secret or a
// ConfigMap that somebody else made. A workload is always what the manifests say.
func blankPaths(o *manifest.Object, unset []manifest.Field, ours bool) [][]string {
	var paths [][]string
	ref := o.Ref()
	for _, field := range unset {
		path := slices.Clone(field.Path)
		if ref.Is("", "Secret") && path[0] == "stringData" {
			path[0] = "data"
		}
		// A text of our own that only mentions such a variable, as a script may, must still follow its edits.
		followsEdits := ours && !ref.Is("", "Secret") && !isEmpty(valueAt(o, path))
		if !followsEdits && !ref.IsWorkload() && path[0] != "metadata" {
			paths = append(paths, path)
		}
	}
	if ours || !ref.Is("", "Secret", "ConfigMap") {
		return paths
	}
	for _, section := range []string{"data", "binaryData"} {
		data, _ := o.Object[section].(map[string]any)
		for key, value := range data {
			if isEmpty(value) {
				paths = append(paths, []string{section, key})
			}
		}
	}
	return paths
}

func valueAt(o *manifest.Object, path []string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...) // What is missing or of another type is empty.
	return value
}

func isEmpty(value any) bool { return value == nil || value == "" }
