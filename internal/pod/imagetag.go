package pod

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-dev/clusterid"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// tagPrefix starts the tag of each image, as it does those of Tilt's own.
const tagPrefix = "tilt-"

var fromLine = regexp.MustCompile(`(?m)^FROM (\S+)`)

// nameByContent returns a name for the image with a digest of all that goes into it: the recipe, the context, the
// platform, and the base images as the engine has them.
func (j imageJob) nameByContent(ctx context.Context, repository string) (string, error) {
	recipe, err := os.ReadFile(j.dir().Dockerfile(j.Provider.Name))
	if err != nil {
		return "", err
	}
	parts := []string{string(recipe), j.platform.String()}
	for _, base := range fromLine.FindAllSubmatch(recipe, -1) {
		id, _ := j.engine.Run(ctx, "image", "inspect", "--format", "{{.Id}}", string(base[1])) // It may not have been pulled.
		parts = append(parts, id)
	}

	root := j.dir().ImageContext(j.Provider.Name)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}

		var content string
		if !entry.IsDir() {
			content, err = digest.File(path)
		}
		parts = append(parts, strings.TrimPrefix(path, root), info.Mode().String(), content)
		return err
	})
	return repository + ":" + tagPrefix + digest.Of(parts)[:16], err
}

// prune removes the provider's images other than the current one: from the engine, and from kind's nodes unless a pod
// has them.
func (j imageJob) prune(ctx context.Context, repository, current string) error {
	listed, err := j.engine.Run(ctx, "images", "--filter", "label="+j.ownLabel(), "--format", "{{.Repository}}:{{.Tag}}")
	if err != nil {
		return err
	}
	old := slices.DeleteFunc(strings.Fields(listed), func(image string) bool {
		return path.Base(image) == path.Base(current) || !strings.Contains(image, ":"+tagPrefix)
	})
	if len(old) > 0 {
		if _, err := j.engine.Run(ctx, append([]string{"rmi"}, old...)...); err != nil {
			return err
		}
	}
	if j.client.Product != clusterid.ProductKIND {
		return nil
	}

	ctx, cancel := kube.WithApplyTimeout(ctx, j.Plan.Cluster.ApplyTimeout)
	defer cancel()
	pods, err := kube.List[corev1.Pod](ctx, j.client, manifest.CoreRef("Pod", "", ""), "")
	if err != nil {
		return err
	}
	kept := []string{current}
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			kept = append(kept, container.Image)
		}
	}

	nodes, err := kind.FindNodes(j.engine, j.client.KindName())
	if err != nil {
		return err
	}
	return nodes.Prune(ctx, repository+":"+tagPrefix, kept)
}
