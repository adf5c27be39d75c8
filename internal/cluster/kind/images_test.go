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
		fixture.Check(t, Preload(context.Background(), command.Engine(test.engine), "mine", test.image))
		fixture.Contains(t, calls(), append(test.want, "images import")...)
		fixture.Lacks(t, calls(), test.unwanted...)
	}
}
