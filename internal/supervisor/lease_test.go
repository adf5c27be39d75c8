package supervisor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestOnlyTheControllersOwnLeasesAreReleased(t *testing.T) {
	const item = `{"metadata": {"name": %q, "resourceVersion": "7"},
		"spec": {"holderIdentity": %q, "acquireTime": "%d-01-01T00:00:00.000000Z"}}`
	var written []string
	status := map[string]int{http.MethodGet: http.StatusOK, http.MethodPut: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status[r.Method])
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPut {
			written = append(written, r.URL.Path+" "+string(body))
		}
		fmt.Fprintf(w, `{"items": [`+item+","+item+","+item+"]}",
			"own", "pod_1", 2021, "of-another-pod", "pod-b_1", 2021, "older", "pod_2", 2019)
	}))
	defer server.Close()
	release := func() error {
		return leases{url: server.URL, client: server.Client()}.release("pod", time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	}
	fixture.Check(t, release())
	fixture.Equal(t, len(written), 1)
	fixture.Contains(t, written[0], "/own ", `"resourceVersion":"7"`, `"holderIdentity":""`, "00:00:00.000000Z")

	status[http.MethodPut] = http.StatusForbidden
	fixture.Fails(t, release(), "releasing own", "service account")
	status[http.MethodGet] = http.StatusForbidden
	fixture.Check(t, release())
}
