package kustomize

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func build(dir string, plain bool, flags ...string) ([]*manifest.Object, Result, *cache.Recorder, error) {
	record := cache.NewRecorder(nil)
	result, err := Build(context.Background(), Request{Dir: dir, Plain: plain, Flags: flags, Inputs: record})
	if err != nil {
		return nil, result, record, err
	}
	objects, err := manifest.Parse("", result.Schemas.Restore(manifest.Join(result.Documents)))
	return objects, result, record, err
}

// sameAsPlain reports whether the shortcut was taken.
func sameAsPlain(t *testing.T, dir string) bool {
	t.Helper()
	want, _, _, wantErr := build(dir, true)
	got, result, _, err := build(dir, false)
	if (err != nil) != (wantErr != nil) {
		t.Fatalf("with the shortcut: %v\nwithout: %v", err, wantErr)
	}
	fixture.Equal(t, got, want)
	return len(result.Schemas) > 0
}

var crd = fixture.CRD("Widget", "example.com", "v1")

const (
	schemaPath = "/spec/versions/0/schema/openAPIV3Schema"
	target     = "patches:\n- target: {kind: CustomResourceDefinition}\n  patch: "
	mergePatch = target + "'{kind: CustomResourceDefinition, metadata: {name: a, labels: {a: b}}}'"
)

var shortcutCases = map[string]struct {
	schema, kustomization string
	taken                 bool
}{
	"untouched":              {"description: |+\n  costs $$5\n\n   # more\n\n", "namePrefix: a-", true},
	"patched beside":         {"default: {}\nenum: ['on', 1.5]\n", mergePatch, true},
	"version copied":         {"", target + `'[{"op": "copy", "from": "/spec/versions/0", "path": "/spec/versions/-"}]'`, true},
	"JSON patch inside":      {"", target + `'[{"op": "add", "path": "` + schemaPath + `/title", "value": "a"}]'`, false},
	"escaped JSON patch":     {"", target + `'[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3\u0053chema/type"}]'`, false},
	"schema moved":           {"", target + `'[{"op": "move", "from": "/spec/versions/0/schema", "path": "/spec/moved"}]'`, false},
	"replacement inside":     {"title: a\n", "replacements: [{source: {kind: CustomResourceDefinition}, targets: [{select: {}, fieldPaths: [spec.versions.*.schema.openAPIV3Schema.title]}]}]", false},
	"also in a Secret":       {"", "secretGenerator: [{name: a, files: [crd.yaml]}]", false},
	"YAML 1.1 boolean":       {"enum: [on, off]\n", "", false},
	"octal":                  {"default: 010\n", "", false},
	"null, dropped by merge": {"default: null\n", mergePatch, false},
	"anchor":                 {"a: &a {b: c}\nd: *a\n", "", false},
	"variable":               {"default: ${A}\n", "", false},
	"key twice":              {"type: string\n", "", false},
	"not YAML":               {"a: [b\n", "", false},
}

func shortcutDir(t *testing.T, schema, kustomization string) string {
	indented := ""
	for line := range strings.Lines(schema) {
		indented += "        " + line
	}
	dir := fixture.Dir(t, "-- kustomization.yaml --\nresources: [crd.yaml]\n"+kustomization)
	fixture.Write(t, filepath.Join(dir, "crd.yaml"), crd+indented)
	return dir
}

func TestShortcutGivesTheSameObjects(t *testing.T) {
	for name, test := range shortcutCases {
		t.Run(name, func(t *testing.T) {
			fixture.Equal(t, sameAsPlain(t, shortcutDir(t, test.schema, test.kustomization)), test.taken)
		})
	}
	t.Run("other indentation", func(t *testing.T) {
		dir := shortcutDir(t, "description: |2\n    a\n\n  b\n", "")
		head, versions, _ := strings.Cut(fixture.Read(t, dir+"/crd.yaml"), "  versions:")
		fixture.Write(t, dir+"/crd.yaml", head+"  versions:"+strings.ReplaceAll(versions, "\n ", "\n    "))
		fixture.Equal(t, sameAsPlain(t, dir), true)
	})
}

func FuzzShortcut(f *testing.F) {
	for _, test := range shortcutCases {
		f.Add(test.schema)
	}
	f.Fuzz(func(t *testing.T, schema string) { sameAsPlain(t, shortcutDir(t, schema, mergePatch)) })
}

func TestRemotes(t *testing.T) {
	limitDownloads(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, crd) }))
	defer server.Close()
	repo := fixture.Dir(t, "-- base/kustomization.yaml --\nresources: [crd.yaml]\n-- base/crd.yaml --\n"+crd)
	remotes := map[string]bool{server.URL + "/v1.2.3/crd.yaml": true, server.URL + "/main/crd.yaml": false}
	if _, err := exec.LookPath("git"); err != nil {
		t.Log("There is no git, so remote bases are not tested.")
	} else {
		_, err := command.Command{Dir: repo, Args: []string{"sh", "-c",
			"git init -qb main && git add . && git -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm a && git -c tag.gpgsign=false tag v1.2.3"}}.Output(context.Background())
		fixture.Check(t, err)
		base := "file://" + repo + "//base"
		remotes[base+"?ref=v1.2.3"], remotes[base+"?ref=main"], remotes[base] = true, false, false
	}
	for remote, pinned := range remotes {
		objects, _, record, err := build(fixture.Dir(t, "-- kustomization.yaml --\nresources: ['"+remote+"']"), false)
		fixture.Check(t, err)
		fixture.Equal(t, len(objects), 1)
		fixture.Equal(t, record.Volatile == "", pinned)
		fixture.Equal(t, cache.FirstChange(record.Inputs(), nil), "")
	}

	server.Close()
	_, _, record, err := build(fixture.Dir(t, "-- kustomization.yaml --\nresources: ["+strings.Replace(server.URL, "//", "//me:hunter2@", 1)+"/crd.yaml]"), false)
	fixture.Fails(t, err, "could not load the remote "+server.URL+"/crd.yaml")
	fixture.Lacks(t, fmt.Sprint(err, record.Inputs(), record.Volatile), "hunter2")
}

func TestOptions(t *testing.T) {
	dir := fixture.Dir(t, "-- a/kustomization.yaml --\nresources: [../crd.yaml]\n-- crd.yaml --\n"+crd) + "/a"
	_, _, _, err := build(dir, false)
	fixture.Fails(t, err, "is not in or below")
	_, _, _, err = build(dir, false, "--load-restrictor", "LoadRestrictionsNone")
	fixture.Check(t, err)
	_, _, _, err = build(dir, false, "--output=/somewhere")
	fixture.Fails(t, err, "kustomize_options", "--output")
}

// A build with its own OpenAPI schema, even one that makes kustomize panic, must not change how another merges lists.
func TestGlobalSchemaIsGuarded(t *testing.T) {
	patched := fixture.Provider("a") + "\n-- a/config/default/kustomization.yaml --\nresources: [manager.yaml]\n" +
		"patches: [{patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: a-system}, spec: {template: {spec: {containers: [{name: more}]}}}}'}]\n"
	usual := fixture.Dir(t, patched) + "/a/config/default"
	own := fixture.Dir(t, patched+"openapi: {path: schema.json}\n-- a/config/default/schema.json --\n{\"definitions\": {}}") + "/a/config/default"
	broken := fixture.Dir(t, patched+"openapi: {path: schema.json}\n-- a/config/default/schema.json --\n{broken") + "/a/config/default"
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			if _, _, _, err := build(own, false); err != nil {
				t.Error(err)
			}
		})
		group.Go(func() {
			if _, _, _, err := build(broken, false); err == nil || !strings.Contains(err.Error(), "kustomize crashed") {
				t.Errorf("got %v", err)
			}
		})
		group.Go(func() {
			objects, _, _, err := build(usual, false)
			if stream, _ := manifest.Encode(objects); err != nil || !strings.Contains(string(stream), "name: manager") {
				t.Errorf("the containers were not merged: %v\n%s", err, stream)
			}
		})
	}
	group.Wait()
}
