package pod

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestWhereAnImageGoes(t *testing.T) {
	const node = "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {nodeInfo: {architecture: s390x}}}\n---\n"
	const announcement = "{apiVersion: v1, kind: ConfigMap, " +
		"metadata: {name: local-registry-hosting, namespace: kube-public}}"
	// The engine has no kind cluster, so an image for its nodes is not even built.
	const loaded = "io.x-k8s.kind.cluster"
	for _, test := range []struct{ engine, image, objects, want string }{
		{"podman", "localhost:5000/a:1", "", "push --format=docker --tls-verify=false localhost:5000/a:1"},
		{"podman", "127.0.0.1:5000/a:1", "", "--tls-verify=false"},
		{"podman", "localhost.example.com/a:1", "", "--tls-verify=true"},
		{"podman", "localhost/a:1", "", loaded},
		{"docker", "localhost/a:1", "", loaded},
		{"docker", "example.com/a:1", "", loaded},
		{"docker", "localhost:5000/a:1", announcement, "push localhost:5000/a:1"},
	} {
		server := fakeapi.Start(t)
		server.Create(node + test.objects)
		calls := filepath.Join(t.TempDir(), "calls")
		fixture.Program(t, test.engine, `echo "$*" >>`+calls)
		r := testRunner(t)
		r.Image, r.Plan.Cluster.BuildEngine = test.image, test.engine
		r.Connect = func() (*kube.Client, error) {
			client := server.Client()
			client.Product = clusterid.ProductKIND
			return client, nil
		}
		err := r.BuildImage(context.Background())
		if test.want == loaded {
			fixture.Fails(t, err, "has no kind cluster")
			continue
		}
		fixture.Check(t, err)
		fixture.Contains(t, fixture.Read(t, calls), "build --tag="+test.image+" --platform=linux/s390x", test.want)
	}
}

func TestAnImageIsBuiltAndLoadedOnlyWhenItsContentChanges(t *testing.T) {
	// The engine is podman behind Docker's CLI. Its one node has each image that was saved.
	dir := t.TempDir()
	calls := fixture.Engine(t, "docker", strings.ReplaceAll(`
version) echo "Podman Engine";;
ps*) echo node;;
*io.x-k8s.kind.role*) echo control-plane;;
*"config dump") printf 'version = 3\n[plugins."io.containerd.cri.v1.images"]\nsnapshotter = "overlayfs"\n';;
"image inspect"*base) cat DIR/base;;
"image inspect"*) exit 1;;
build*) [ "$DOCKER_BUILDKIT" = 0 ] || exit 1; echo "${2#--tag=}" >>DIR/built; [ -e DIR/base ] || echo pulled >DIR/base;;
images*) cat DIR/built;;
save*) touch "$3"; echo "$4 type $4" >>DIR/loaded;;
*"images list") cat DIR/loaded;;`, "DIR", dir))

	r, client := testRunner(t), fakeapi.Start(t).Client()
	client.Product = clusterid.ProductKIND
	r.Connect = func() (*kube.Client, error) { return client, nil }
	r.Plan.Cluster.BuildEngine, r.Provider.Build.Image = "docker", "localhost/a"
	fixture.Write(t, r.dir().Dockerfile("a"), "FROM base\n")
	fixture.Write(t, r.dir().ImageBinary("a"), "first")
	ensure := func(wantWork int) string {
		t.Helper()
		image, err := r.EnsureImage(t.Context(), "")
		fixture.Check(t, err)
		fixture.Equal(t, []int{strings.Count(calls(), "build --tag"), strings.Count(calls(), "images import")}, []int{wantWork, wantWork})
		return image
	}

	first := ensure(1)
	fixture.Equal(t, ensure(1), first)
	fixture.Contains(t, calls(), "--label=dev.tilt.gc=true")

	fixture.Write(t, r.dir().ImageBinary("a"), "second")
	second := ensure(2)
	fixture.Contains(t, calls(), "images remove "+first)
	fixture.Write(t, dir+"/base", "rebuilt")
	ensure(3)
	fixture.Contains(t, calls()[strings.LastIndex(calls(), "rmi "):], second)
}

func TestAnImageIsNamedInARegistryAsTiltWould(t *testing.T) {
	fixture.Equal(t, inRegistry("localhost/a", "localhost:5010"), "localhost:5010/localhost_a")
	fixture.Equal(t, inRegistry("example.com:443/team/a:dev", "example.com:443/team"), "example.com:443/team/a")
}
