// Package workload finds the container that runs a provider's binary, and patches it for development.
package workload

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Container is one container of a workload.
type Container struct {
	Object *manifest.Object
	Pod    *corev1.PodTemplateSpec
	*corev1.Container
}

// Describe names the container for a message.
func (c Container) Describe() string {
	return fmt.Sprintf("%s, container %s (image %s)", c.Object.Ref(), c.Name, c.Image)
}

// All returns the containers of all workloads.
func All(objects []*manifest.Object) ([]Container, error) {
	var containers []Container
	for _, o := range objects {
		if !o.Ref().IsWorkload() {
			continue
		}
		pod := &corev1.PodTemplateSpec{}
		if err := o.Get(pod, "spec", "template"); err != nil {
			return nil, errors.Wrapf(err, "%s has a malformed pod template", o.Ref())
		}
		for i := range pod.Spec.Containers {
			containers = append(containers, Container{o, pod, &pod.Spec.Containers[i]})
		}
	}
	return containers, nil
}

// LocalImagePrefix starts the names of images that have no registry. A push to it cannot leave this machine.
const LocalImagePrefix = "localhost/"

// Repository returns an image's name without its tag and digest.
func Repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}

// Runs reports whether the container runs an image, whatever its tag.
func (c Container) Runs(image string) bool {
	return Repository(c.Image) == Repository(image)
}

// Find picks the container that runs the provider's binary. Each test narrows the candidates, unless none passes it.
func Find(candidates []Container, image string) (Container, error) {
	baseName := path.Base(Repository(image))
	for _, test := range []func(Container) bool{
		func(c Container) bool { return c.Runs(image) },
		func(c Container) bool { return path.Base(Repository(c.Image)) == baseName },
		// A dependency that ships in the same manifests usually lacks the provider label.
		func(c Container) bool { return c.Object.GetLabels()[inventory.ProviderLabel] != "" },
		func(c Container) bool { return len(c.Command) > 0 && path.Base(c.Command[0]) == "manager" },
		func(c Container) bool { return c.Name == "manager" },
		func(c Container) bool { return slices.ContainsFunc(c.Args, isLeaderElection) },
		func(c Container) bool { return strings.HasSuffix(c.Object.GetName(), "controller-manager") },
	} {
		if passed := slices.DeleteFunc(slices.Clone(candidates), func(c Container) bool { return !test(c) }); len(passed) > 0 {
			candidates = passed
		}
	}
	// If they all have one image, no setting could tell them apart. The caller warns of the others.
	if !slices.ContainsFunc(candidates, func(c Container) bool { return !c.Runs(candidates[0].Image) }) {
		return candidates[0], nil
	}
	var descriptions []string
	for _, c := range candidates {
		descriptions = append(descriptions, c.Describe())
	}
	return Container{}, errors.Errorf("it is ambiguous which container runs the binary; set `image` to an image that only that container has:\n  %s",
		strings.Join(descriptions, "\n  "))
}

// ReadController returns the container that the plan names as a provider's controller.
func ReadController(objects []*manifest.Object, controller *plan.Controller) (Container, error) {
	return Read(objects, controller.Kind, controller.Name, controller.Container)
}

// Read returns the named container of a workload.
func Read(objects []*manifest.Object, kind, name, container string) (Container, error) {
	containers, err := All(objects)
	if err != nil {
		return Container{}, err
	}
	for _, c := range containers {
		if c.Object.GetKind() == kind && c.Object.GetName() == name && c.Name == container {
			return c, nil
		}
	}
	return Container{}, errors.Errorf("the manifests have no container %s in %s %s; run tilt-prepare again", container, kind, name)
}

// Save writes the pod template back to the workload.
func (c Container) Save() {
	c.Object.Set(c.Pod, "spec", "template")
}
