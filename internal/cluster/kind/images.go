package kind

import (
	"context"
	"os"
	"path/filepath"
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

// Preload pulls an image once for all clusters, and loads it into this one.
func Preload(ctx context.Context, containers command.Engine, cluster, image string) error {
	targets, platform, err := findNodes(containers, cluster)
	if err != nil {
		return err
	}
	image = fullName(image)
	has, _ := containers.Run(ctx, "image", "inspect", "--format", "{{.Os}}/{{.Architecture}}", image) // An engine that fails tells nothing.
	if has != platform {
		if _, err := containers.Run(ctx, "pull", "--platform="+platform, image); err != nil {
			return err
		}
	}
	return loadInto(ctx, containers, targets, platform, image)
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

// LoadImage copies an image from the engine into each node of a cluster.
func LoadImage(ctx context.Context, containers command.Engine, cluster, image string) error {
	targets, platform, err := findNodes(containers, cluster)
	if err != nil {
		return err
	}
	return loadInto(ctx, containers, targets, platform, image)
}

// findNodes returns a cluster's nodes and their platform.
func findNodes(containers command.Engine, cluster string) (found []nodes.Node, platform string, err error) {
	found, err = NodeProvider(containers, kindlog.NoopLogger{}).ListInternalNodes(cluster)
	if err != nil {
		return nil, "", err
	}
	if len(found) == 0 {
		const fix = "set default_registry for any other cluster"
		return nil, "", errors.Errorf("%s has no kind cluster %s; "+fix, containers, cluster)
	}
	output, err := kindexec.Output(found[0].Command("uname", "-m"))
	architecture := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(strings.TrimSpace(string(output)))
	return found, "linux/" + architecture, errors.Wrapf(err, "asking the node %s for its architecture", found[0])
}

func loadInto(ctx context.Context, containers command.Engine, targets []nodes.Node, platform, image string) error {
	dir, err := os.MkdirTemp("", "tilt-prepare-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "image.tar")
	save := []string{"save", "--output", archive}
	// Docker's containerd store would save the index of all platforms with the layers of one, which a node refuses.
	// The flag that prevents it came with API 1.48.
	if containers != "podman" {
		api, _ := containers.Run(ctx, "version", "--format", "{{.Client.APIVersion}}") // An engine that fails tells nothing.
		if semver.Compare("v"+api, "v1.48") >= 0 {
			save = append(save, "--platform="+platform)
		}
	}
	if _, err := containers.Run(ctx, append(save, image)...); err != nil {
		return err
	}
	for _, node := range targets {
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
	return nodeutils.LoadImageArchive(node, file)
}
