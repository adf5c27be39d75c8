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
