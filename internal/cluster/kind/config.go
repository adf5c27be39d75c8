// Package kind creates and deletes the management cluster, with kind as a library.
package kind

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const (
	socketInNode = "/var/run/docker.sock"
	registryDir  = "/etc/containerd/certs.d"
)

// Config returns kind's configuration. The user's ports and mounts are added to the socket's mount, not put in its place.
func Config(s *settings.Settings) *v1alpha4.Cluster {
	node := v1alpha4.Node{Role: v1alpha4.ControlPlaneRole, Image: s.Kind.NodeImage}
	for _, mapping := range s.Kind.ExtraPortMappings {
		node.ExtraPortMappings = append(node.ExtraPortMappings, v1alpha4.PortMapping{
			ContainerPort: int32(mapping.ContainerPort), HostPort: int32(mapping.HostPort),
			ListenAddress: mapping.ListenAddress, Protocol: v1alpha4.PortMappingProtocol(mapping.Protocol),
		})
	}
	for _, mount := range s.Kind.ExtraMounts {
		node.ExtraMounts = append(node.ExtraMounts, v1alpha4.Mount{
			HostPath: userfile.ResolvePath(s.Dir, mount.HostPath), ContainerPath: mount.ContainerPath,
			Readonly: mount.ReadOnly, SelinuxRelabel: mount.SelinuxRelabel, Propagation: v1alpha4.MountPropagation(mount.Propagation),
		})
	}
	if mountsSocket(s) {
		node.ExtraMounts = append(node.ExtraMounts, v1alpha4.Mount{HostPath: socket(engine.Choose(s.BuildEngine)), ContainerPath: socketInNode})
	}
	config := &v1alpha4.Cluster{
		TypeMeta:   v1alpha4.TypeMeta{Kind: "Cluster", APIVersion: "kind.x-k8s.io/v1alpha4"},
		Name:       s.KindClusterName,
		Nodes:      []v1alpha4.Node{node},
		Networking: v1alpha4.Networking{IPFamily: v1alpha4.ClusterIPFamily(s.Kind.IPFamily)},
	}
	if s.Kind.RegistryPort != 0 {
		// Newer node images look there anyway.
		config.ContainerdConfigPatches = []string{"[plugins.\"io.containerd.grpc.v1.cri\".registry]\n  config_path = \"" + registryDir + "\"\n"}
	}
	return config
}

// ConfigYAML returns Config as `kind create cluster --config` takes it.
func ConfigYAML(s *settings.Settings) ([]byte, error) {
	return yaml.Marshal(Config(s))
}

// mountsSocket reports whether the engine's socket is added to the user's own mounts.
func mountsSocket(s *settings.Settings) bool {
	isSocket := func(mount settings.Mount) bool { return mount.ContainerPath == socketInNode }
	return *s.Kind.DockerSocket && !slices.ContainsFunc(s.Kind.ExtraMounts, isSocket)
}

// socket returns the engine's socket as the engine itself sees it. In a virtual machine that is the usual path.
func socket(containers engine.Engine) string {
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
