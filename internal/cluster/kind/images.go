package kind

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindlog "sigs.k8s.io/kind/pkg/log"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
)

// Preload pulls an image once for all clusters, and loads it into this one.
func Preload(ctx context.Context, containers engine.Engine, cluster, image string) error {
	if _, err := containers.Run(ctx, "image", "inspect", image); err != nil {
		if _, err := containers.Run(ctx, "pull", image); err != nil {
			return err
		}
	}
	return LoadImage(ctx, containers, cluster, image)
}

// LoadImage copies an image from the engine into each node of a cluster.
func LoadImage(ctx context.Context, containers engine.Engine, cluster, image string) error {
	targets, err := provider(containers, kindlog.NoopLogger{}).ListInternalNodes(cluster)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return errors.Errorf("%s has no kind cluster %s; set default_registry for any other cluster", containers, cluster)
	}
	dir, err := os.MkdirTemp("", "tilt-prepare-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "image.tar")
	if _, err := containers.Run(ctx, "save", "--output", archive, image); err != nil {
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
