package prepare

import (
	"strconv"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// The values are those of kustomize's CLI, which trims a patch that is written inline, and not one in a file.
func TestAPatchThatEndsInABlockGivesWhatKustomizeDoes(t *testing.T) {
	const merge = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: script}\ndata:\n  run: "
	const operations = "- op: add\n  path: /data/run\n  value: "
	const inFile = "{path: end.yaml, target: {kind: ConfigMap}}"
	for name, c := range map[string]struct{ entry, file, want string }{
		"merge":           {"{path: end.yaml}", merge + "|\n    a\n    b\n", "a\nb\n"},
		"with a variable": {inFile, merge + "|\n    a ${NOT_SET:=b}\n", "a b\n"},
		"folded":          {inFile, merge + ">\n    a\n    b\n", "a b\n"},
		"kept":            {inFile, merge + "|+\n    a\n\n", "a\n\n"},
		"stripped":        {inFile, merge + "|-\n    a\n", "a"},
		"JSON patch":      {inFile, operations + "|\n    a\n", "a\n"},
		"indented":        {inFile, "\n  - op: add\n    path: /data/run\n    value: |\n      a\n", "a\n"},
		"inline":          {"{patch: " + strconv.Quote(merge+"|\n    a\n    b\n") + "}", "", "a\nb"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := one(t, "providers: {a: {patches: ["+c.entry+"]}}",
				more("a", "{apiVersion: v1, kind: ConfigMap, metadata: {name: script}, data: {run: old}}"))
			fixture.Write(t, dir+"/end.yaml", c.file)

			var got string
			fixture.Check(t, object(t, prepared(t, dir), "ConfigMap").Get(&got, "data", "run"))
			fixture.Equal(t, got, c.want)
		})
	}
}

func TestAnEmptyPatchFileIsRefused(t *testing.T) {
	dir := one(t, "providers: {a: {patches: [{path: empty.yaml, target: {kind: Deployment}}]}}", "-- empty.yaml --\n\n")
	fixture.Fails(t, attempt(t, dir).Err(), "neither a strategic merge patch nor a JSON patch")
}
