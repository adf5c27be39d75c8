package kustomize

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/download"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	tooDeep   = "nesting is over the limit of 64 levels"
	tooLarge  = "the file is over the limit of 32 MiB"
)

// inBrackets returns maps within each other. Each has a text that a count of brackets would take for its end.
func inBrackets(levels int) string {
	return strings.Repeat(`{b: "}", a: `, levels) + "1" + strings.Repeat("}", levels)
}

func TestNestingIsRefusedAboveTheStatedLimit(t *testing.T) {
	for name, form := range map[string]struct {
		// text returns a file that is some levels deep, and line is where it gets there.
		text func(levels int) string
		line int
	}{
		"brackets": {func(n int) string { return configMap + "x: " + inBrackets(n-1) }, 4},
		"dashes":   {func(n int) string { return configMap + "x:\n" + strings.Repeat("- ", n-1) + "1" }, 5},
		"an alias": {func(n int) string { return configMap + "x: &x " + inBrackets(n-2) + "\nz: [*x]" }, 5},
		"JSON": {func(n int) string {
			return `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "x": ` + inBrackets(n-1) + "}"
		}, 1},
		"in a schema":    {func(n int) string { return crd + "        default: " + inBrackets(n-6) + "\n" }, strings.Count(crd, "\n") + 1},
		"after a schema": {func(n int) string { return crd + "        title: a\nx: " + inBrackets(n-1) }, strings.Count(crd, "\n") + 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Dir(t, "-- kustomization.yaml --\nresources: [a.yaml]")
			buildWith := func(levels int) error {
				fixture.Write(t, dir+"/a.yaml", form.text(levels))
				_, err := Build(t.Context(), Request{Dir: dir, Inputs: cache.NewRecorder(nil)})
				return err
			}
			fixture.Check(t, buildWith(64))
			fixture.Fails(t, buildWith(65), fmt.Sprintf("a.yaml:%d: %s", form.line, tooDeep))
			fixture.Fails(t, buildWith(3000), "a.yaml", tooDeep)
			fixture.Fails(t, buildWith(20_000), "a.yaml", tooDeep)
		})
	}
}

// patchFrom returns a kustomization's line for a transformer that loads a patch, which no kustomization lists.
func patchFrom(path string) string {
	return fmt.Sprintf("transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: %q}']", path)
}

func TestNestingIsRefusedInWhateverKustomizeParses(t *testing.T) {
	deep := configMap + "x: " + inBrackets(65)
	buildWith := func(line string) error {
		dir := fixture.Dir(t, "-- kustomization.yaml --\nresources: [a.yaml]\n"+line, "-- a.yaml --\n"+configMap, "-- deep.yaml --\n"+deep)
		_, err := Build(t.Context(), Request{Dir: dir, Inputs: cache.NewRecorder(nil)})
		return err
	}
	for _, line := range []string{"patches: [{path: deep.yaml}]", fmt.Sprintf("patches: [{patch: %q}]", deep), patchFrom("deep.yaml")} {
		fixture.Fails(t, buildWith(line), tooDeep)
	}
	fixture.Check(t, buildWith("configMapGenerator: [{name: b, files: [deep.yaml]}]"))
}

// limitDownloads calls LimitDownloads for one test.
func limitDownloads(t *testing.T) {
	transport := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = transport })
	LimitDownloads()
}

// sendTooMuch sends twice the limit. It does end, so that a fault here cannot fill the memory.
func sendTooMuch(to io.Writer) {
	line := "#" + strings.Repeat("x", files.MiB) + "\n"
	for range 2 * userfile.MaxManifest / files.MiB {
		fmt.Fprint(to, line)
	}
}

func TestADownloadHasTheLimitsOfAFile(t *testing.T) {
	limitDownloads(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "endless.yaml":
			sendTooMuch(w)
		case "announced.yaml":
			w.Header().Set("Content-Length", "3000000000")
		case "zipped.yaml":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			defer zipped.Close()
			sendTooMuch(zipped)
		case "moved.yaml":
			http.Redirect(w, r, "endless.yaml", http.StatusFound)
		case "deep.yaml":
			fmt.Fprint(w, configMap+"x: "+inBrackets(65))
		case "page.html":
			fmt.Fprint(w, "<p>a: &a *a: b")
		default:
			t.Errorf("git has asked for %s", r.URL)
		}
	}))
	defer server.Close()

	folder := server.URL + "/org/repo/"
	buildWith := func(line string) error {
		line = strings.Replace(line, "http://", "http://me:hunter2@", 1)
		_, err := Build(t.Context(), Request{Dir: fixture.Dir(t, "-- kustomization.yaml --\n\n"+line), Inputs: cache.NewRecorder(nil)})
		fixture.Lacks(t, fmt.Sprint(err), "hunter2")
		return err
	}
	for _, file := range []string{"endless.yaml", "announced.yaml", "zipped.yaml", "moved.yaml"} {
		fixture.Fails(t, buildWith("resources: ['"+folder+file+"']"), "kustomization.yaml:2: in "+folder+file+": "+tooLarge)
	}
	fixture.Fails(t, buildWith("resources: ['"+folder+"deep.yaml']"), folder+"deep.yaml:4: "+tooDeep)
	for _, line := range []string{"patches: [{path: 'URL'}]", "configMapGenerator: [{name: a, files: ['URL']}]", patchFrom("URL")} {
		fixture.Fails(t, buildWith(strings.Replace(line, "URL", folder+"endless.yaml", 1)), folder+"endless.yaml: "+tooLarge)
	}

	t.Log("What is not YAML passes, and so does a large download of the program's own")
	fixture.Check(t, buildWith("configMapGenerator: [{name: a, files: ['"+folder+"page.html']}]"))
	fixture.Check(t, download.ToFile(t.Context(), t.TempDir()+"/large", folder+"endless.yaml", nil, io.Discard))
}
