package pod

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestANodeListThatStallsNeverMeansThisMachine(t *testing.T) {
	server, r := fakeapi.Start(t), testRunner(t)
	client := server.Client()
	r.Connect = func() (*kube.Client, error) { return client, nil }
	server.Create("{apiVersion: v1, kind: Node, metadata: {name: a}, status: {nodeInfo: {architecture: s390x}}}")
	usual := nodePatience
	t.Cleanup(func() { nodePatience = usual })
	platformIf := func(stalls bool) (build.Platform, error) {
		if nodePatience = time.Minute; stalls {
			nodePatience = 100 * time.Millisecond
		}
		server.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
			isHeld := stalls && strings.HasSuffix(request.URL.Path, "/nodes")
			if isHeld {
				<-request.Context().Done()
			}
			return isHeld
		})
		return r.nodePlatform(t.Context())
	}

	_, err := platformIf(true)
	fixture.Fails(t, err, "the cluster fake does not list its nodes", "build again")

	t.Log("Once it has answered, that counts")
	for _, stalls := range []bool{false, true} {
		platform, err := platformIf(stalls)
		fixture.Check(t, err)
		fixture.Equal(t, platform.String(), "linux/s390x")
	}

	t.Log("But not for another cluster")
	client.Name = "other"
	_, err = platformIf(true)
	fixture.Fails(t, err, "the cluster other does not list its nodes")

	t.Log("Whoever may not list nodes can still build")
	nodePatience = time.Minute
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	platform, err := r.nodePlatform(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, platform.Arch, build.HostPlatform.Arch)
}
