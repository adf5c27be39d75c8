package kind

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const (
	apiVersion   = "kind.x-k8s.io/v1alpha4"
	socketInNode = "/var/run/docker.sock"
)

// defaultNodeImage is that of kind v0.32.0. The default of later kinds has a Kubernetes that only the newest patch
// releases of Cluster API support.
// See https://github.com/kubernetes-sigs/cluster-api/blob/v1.14.2/docs/book/src/reference/versions.md?plain=1#L365
const defaultNodeImage = "kindest/node:v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5"

// Config returns kind's configuration: the user's file, if the settings name one, with the other settings added. Ports
// go to the first control plane node, and the image and the mounts to every node.
func Config(s *settings.Settings, log io.Writer) (*v1alpha4.Cluster, error) {
	config, err := readConfigFile(s, log)
	if err != nil {
		return nil, err
	}
	config.TypeMeta = v1alpha4.TypeMeta{Kind: "Cluster", APIVersion: apiVersion}
	config.Name = s.KindClusterName
	config.Networking.IPFamily = cmp.Or(v1alpha4.ClusterIPFamily(s.Kind.IPFamily), config.Networking.IPFamily)
	first := slices.IndexFunc(config.Nodes, func(node v1alpha4.Node) bool { return node.Role != v1alpha4.WorkerRole })
	if first < 0 {
		first, config.Nodes = 0, slices.Insert(config.Nodes, 0, v1alpha4.Node{Role: v1alpha4.ControlPlaneRole})
	}
	for _, mapping := range s.Kind.ExtraPortMappings {
		config.Nodes[first].ExtraPortMappings = append(config.Nodes[first].ExtraPortMappings, v1alpha4.PortMapping{
			ContainerPort: int32(mapping.ContainerPort), HostPort: int32(mapping.HostPort),
			ListenAddress: mapping.ListenAddress, Protocol: v1alpha4.PortMappingProtocol(mapping.Protocol),
		})
	}
	for i := range config.Nodes {
		node := &config.Nodes[i]
		node.Image, node.ExtraMounts = cmp.Or(s.Kind.NodeImage, node.Image, defaultNodeImage), mounts(s, node.ExtraMounts)
	}
	return config, nil
}

// mounts returns a node's own mounts, then those of the settings, and the engine's socket unless one of them is that.
func mounts(s *settings.Settings, own []v1alpha4.Mount) []v1alpha4.Mount {
	for _, mount := range s.Kind.ExtraMounts {
		own = slices.DeleteFunc(own, func(m v1alpha4.Mount) bool { return m.ContainerPath == mount.ContainerPath })
		own = append(own, v1alpha4.Mount{
			HostPath: mount.HostPath, ContainerPath: mount.ContainerPath, Readonly: mount.ReadOnly,
			SelinuxRelabel: mount.SelinuxRelabel, Propagation: v1alpha4.MountPropagation(mount.Propagation),
		})
	}
	for i := range own {
		own[i].HostPath = userfile.ResolvePath(s.Dir, own[i].HostPath)
	}
	isSocket := func(mount v1alpha4.Mount) bool { return mount.ContainerPath == socketInNode }
	if *s.Kind.DockerSocket && !slices.ContainsFunc(own, isSocket) {
		own = append(own, socketMount(command.ChooseEngine(s.BuildEngine)))
	}
	return own
}

// socketMount returns the mount of the engine's socket.
func socketMount(containers command.Engine) v1alpha4.Mount {
	return v1alpha4.Mount{HostPath: socket(containers), ContainerPath: socketInNode}
}

// socket returns the engine's socket as the engine itself sees it. In a virtual machine that is the usual path.
func socket(containers command.Engine) string {
	if runtime.GOOS != "linux" {
		return socketInNode
	}
	if path, isSocket := strings.CutPrefix(os.Getenv("DOCKER_HOST"), "unix://"); isSocket {
		return path
	}
	if containers != "podman" {
		return socketInNode
	}
	if runDir := os.Getenv("XDG_RUNTIME_DIR"); runDir != "" && os.Geteuid() != 0 {
		return filepath.Join(runDir, "podman", "podman.sock")
	}
	return "/run/podman/podman.sock"
}
