package kind

import (
	"context"
	"fmt"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestPreloadTakesTheNodesPlatformAndAFullName(t *testing.T) {
	const node = `ps*) echo mine-control-plane;;
*io.x-k8s.kind.role*) echo control-plane;;
*"uname -m") echo aarch64;;
*"config dump") printf 'version = 3\n[plugins."io.containerd.cri.v1.images"]\nsnapshotter = "overlayfs"\n';;
save*) touch "$3";;
`
	for _, test := range []struct {
		engine, api, has, image string
		want, unwanted          []string
	}{
		{"docker", "1.50", "linux/amd64", "quay.io/a/b:1",
			[]string{"pull --platform=linux/arm64 quay.io/a/b:1", "image.tar --platform=linux/arm64 quay.io/a/b:1"}, nil},
		{"docker", "1.47", "linux/arm64", "a/b:1", []string{"image.tar docker.io/a/b:1"}, []string{"pull"}},
		{"podman", "", "", "b:1",
			[]string{"pull --platform=linux/arm64 docker.io/library/b:1", "image.tar docker.io/library/b:1"}, nil},
	} {
		answers := fmt.Sprintf("version*) echo %s;;\n\"image inspect\"*) echo %s;;", test.api, test.has)
		calls := fixture.Engine(t, test.engine, node+answers)
		nodes, err := FindNodes(command.Engine(test.engine), "mine")
		fixture.Check(t, err)
		fixture.Check(t, nodes.Preload(context.Background(), test.image))
		fixture.Contains(t, calls(), append(test.want, "images import")...)
		fixture.Lacks(t, calls(), test.unwanted...)
	}
}

func TestTheNodesImagesAreLookedUpAndPruned(t *testing.T) {
	calls := fixture.Engine(t, "docker", `ps*) echo mine-control-plane;;
*io.x-k8s.kind.role*) echo control-plane;;
*"config dump") printf 'version = 3\n[plugins."io.containerd.cri.v1.images"]\nsnapshotter = "overlayfs"\n';;
save*) touch "$3";;
*"images import"*) echo "ctr: no space left on device" >&2; exit 1;;
*"images list") printf '%s type %s 1MiB\n' REF DIGEST localhost/a:tilt-new 1 localhost/a:tilt-old 2 import-day@2 2 localhost/a:tilt-used 3 localhost/a:v1 4;;`)
	nodes, err := FindNodes("docker", "mine")
	fixture.Check(t, err)
	fixture.Equal(t, []bool{nodes.Have(t.Context(), "localhost/a:tilt-new"), nodes.Have(t.Context(), "localhost/a:tilt-next")}, []bool{true, false})

	fixture.Check(t, nodes.Prune(t.Context(), "localhost/a:tilt-", []string{"localhost/a:tilt-new", "localhost/a:tilt-used"}))
	fixture.Contains(t, calls(), "images remove import-day@2 localhost/a:tilt-old\n")

	fixture.Fails(t, nodes.Load(t.Context(), "localhost/a:tilt-next", "linux/amd64"), "ctr: no space left on device")
}
