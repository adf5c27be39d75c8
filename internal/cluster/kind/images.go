package kind

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/mod/semver"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	kindlog "sigs.k8s.io/kind/pkg/log"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// NodeProvider returns kind's own handle on an engine.
func NodeProvider(containers command.Engine, logger kindlog.Logger) *cluster.Provider {
	if containers == "podman" {
		return cluster.NewProvider(cluster.ProviderWithPodman(), cluster.ProviderWithLogger(logger))
	}
	return cluster.NewProvider(cluster.ProviderWithDocker(), cluster.ProviderWithLogger(logger))
}

// fullName returns an image's name as a node reads it. podman does not take a short name to be Docker Hub's.
func fullName(image string) string {
	host, _, hasPath := strings.Cut(image, "/")
	switch {
	case !hasPath:
		return "docker.io/library/" + image
	case host != "localhost" && !strings.ContainsAny(host, ".:"):
		return "docker.io/" + image
	}
	return image
}

// Nodes are those of a running cluster, as a store of images.
type Nodes struct {
	engine command.Engine
	all    []nodes.Node
}

// FindNodes returns a cluster's nodes.
func FindNodes(containers command.Engine, cluster string) (Nodes, error) {
	found, err := NodeProvider(containers, kindlog.NoopLogger{}).ListInternalNodes(cluster)
	if err == nil && len(found) == 0 {
		return Nodes{}, errors.Errorf("%s has no kind cluster %s; set default_registry for any other cluster", containers, cluster)
	}
	return Nodes{containers, found}, withOutput(err)
}

func (n Nodes) platform(ctx context.Context) (string, error) {
	output, err := kindexec.Output(n.all[0].CommandContext(ctx, "uname", "-m"))
	architecture := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(strings.TrimSpace(string(output)))
	return "linux/" + architecture, errors.Wrapf(withOutput(err), "asking the node %s for its architecture", n.all[0])
}

// Preload pulls an image once for all clusters, and loads it into this one.
func (n Nodes) Preload(ctx context.Context, image string) error {
	platform, err := n.platform(ctx)
	if err != nil {
		return err
	}
	image = fullName(image)
	has, _ := n.engine.Run(ctx, "image", "inspect", "--format", "{{.Os}}/{{.Architecture}}", image) // An engine that fails tells nothing.
	if has != platform {
		if _, err := n.engine.Run(ctx, "pull", "--platform="+platform, image); err != nil {
			return err
		}
	}
	return n.Load(ctx, image, platform)
}

// Load copies an image for a platform from the engine into each node.
func (n Nodes) Load(ctx context.Context, image, platform string) error {
	dir, err := os.MkdirTemp("", "tilt-prepare-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	archive := filepath.Join(dir, "image.tar")
	save := []string{"save", "--output", archive}
	// Docker's containerd store would save the index of all platforms with the layers of one, which a node refuses.
	// The flag that prevents it came with API 1.48.
	if n.engine != "podman" {
		api, _ := n.engine.Run(ctx, "version", "--format", "{{.Client.APIVersion}}") // An engine that fails tells nothing.
		if semver.Compare("v"+api, "v1.48") >= 0 {
			save = append(save, "--platform="+platform)
		}
	}
	if _, err := n.engine.Run(ctx, append(save, image)...); err != nil {
		return err
	}

	for _, node := range n.all {
		if err := loadArchive(node, archive); err != nil {
			return err
		}
	}
	return nil
}

func loadArchive(node nodes.Node, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return withOutput(nodeutils.LoadImageArchive(node, file))
}

// listImages returns the digest of each name under which a node has an image.
func listImages(ctx context.Context, node nodes.Node) (map[string]string, error) {
	lines, err := kindexec.OutputLines(node.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "list"))
	digests := map[string]string{}
	for _, line := range lines {
		// The columns start with the name, the media type and the digest.
		if columns := strings.Fields(line); len(columns) > 2 {
			digests[columns[0]] = columns[2]
		}
	}
	return digests, withOutput(err)
}

// Have reports whether all nodes are known to have an image.
func (n Nodes) Have(ctx context.Context, image string) bool {
	return !slices.ContainsFunc(n.all, func(node nodes.Node) bool {
		digests, _ := listImages(ctx, node) // Loading reports a node that does not answer.
		return digests[fullName(image)] == ""
	})
}

// Prune removes from the nodes the images whose names start with a prefix, except for some. kind turns off the kubelet's
// own removal of images.
// See https://github.com/kubernetes-sigs/kind/blob/v0.33.0/pkg/cluster/internal/kubeadm/config.go#L288
func (n Nodes) Prune(ctx context.Context, prefix string, kept []string) error {
	for _, node := range n.all {
		digests, err := listImages(ctx, node)
		if err != nil {
			return err
		}
		if names := namesToPrune(digests, fullName(prefix), kept); len(names) > 0 {
			remove := append([]string{"--namespace=k8s.io", "images", "remove"}, names...)
			if err := node.CommandContext(ctx, "ctr", remove...).Run(); err != nil {
				return withOutput(err)
			}
		}
	}
	return nil
}

// namesToPrune returns all names of the images to remove, since containerd also knows each by its digests.
func namesToPrune(digests map[string]string, prefix string, kept []string) (names []string) {
	isOld := map[string]bool{}
	for name, digest := range digests {
		isOld[digest] = isOld[digest] || strings.HasPrefix(name, prefix)
	}
	for _, image := range kept {
		delete(isOld, digests[fullName(image)])
	}

	for _, name := range slices.Sorted(maps.Keys(digests)) {
		if isOld[digests[name]] {
			names = append(names, name)
		}
	}
	return names
}
