package release

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const release = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"

// fetch downloads from a mirror that needs a password.
func fetch(t *testing.T, answer http.HandlerFunc) (source Source, server *httptest.Server, err error) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" || r.URL.Path != "/mirror/v1.0.0/core.yaml" {
			http.NotFound(w, r)
			return
		}
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	source = ClusterAPI(&settings.Settings{CAPIURL: strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/mirror/"})
	return source, server, source.Fetch(context.Background(), source.Locate("v1.0.0", "core.yaml"), io.Discard)
}

func TestDownloadsOnceAndHeals(t *testing.T) {
	requests := 0
	source, server, err := fetch(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests++; requests == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, release)
	})
	fixture.Check(t, err)
	file := source.Locate("v1.0.0", "core.yaml")
	fixture.Lacks(t, file.URL, "hunter2")

	fixture.Write(t, file.Path, release[:20])
	fixture.Check(t, source.Fetch(context.Background(), file, io.Discard))
	server.Close()
	fixture.Check(t, source.Fetch(context.Background(), file, io.Discard))
	fixture.Equal(t, fixture.Read(t, file.Path), release)
}

func TestABrokenDownloadNeverEntersTheCache(t *testing.T) {
	for cause, answer := range map[string]http.HandlerFunc{
		"404":                 http.NotFound,
		"empty":               func(http.ResponseWriter, *http.Request) {},
		"not Kubernetes YAML": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in</html>") },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, release)
		},
	} {
		source, _, err := fetch(t, answer)
		fixture.Fails(t, err, cause, "capi_url")
		fixture.Lacks(t, err.Error(), "hunter2")
		_, err = os.Stat(source.Locate("v1.0.0", "core.yaml").Path)
		fixture.Fails(t, err, "no such file")
	}
}

func TestADownloadServesOnlyThoseWhoNameItsSource(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, release) }))
	defer server.Close()
	filesOf := func(location string) map[Source]plan.Download {
		s := &settings.Settings{CAPIURL: location, CertManagerURL: location}
		own := Source{location: location + "/components.yaml"}
		components, _ := own.Files("v1.0.0")
		return map[Source]plan.Download{
			ClusterAPI(s): ClusterAPI(s).Locate("v1.0.0", "core.yaml"), CertManager(s): CertManager(s).Locate("v1.0.0", "cert-manager.yaml"),
			own: components,
		}
	}

	for source, file := range filesOf(server.URL + "/a") {
		fixture.Check(t, source.Fetch(t.Context(), file, io.Discard))
		fixture.Equal(t, Cached(file), true)
	}
	asAnother := strings.Replace(server.URL, "//", "//another@", 1)
	for _, other := range []string{"", server.URL + "/b", server.URL + "/a?fork=1", asAnother + "/a"} {
		for _, file := range filesOf(other) {
			fixture.Equal(t, Cached(file), false)
		}
	}
}
