// Package workload finds the container that runs a provider's binary, and patches it for development.
package workload

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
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

// ServiceAccount returns the name of the account that the container runs as.
func (c Container) ServiceAccount() string {
	return cmp.Or(c.Pod.Spec.ServiceAccountName, c.Pod.Spec.DeprecatedServiceAccount, "default")
}

// OfProvider returns the containers in a provider's manifests, with their namespaces filled in. One that could not be
// prepared has none.
func OfProvider(provider *plan.Provider) []Container {
	objects, _ := manifest.ReadFilesWithoutCRDs(provider.Files...) // Applying reports manifests that cannot be read.
	containers, _ := All(objects)                                  // Applying reports manifests that cannot be read.
	for _, c := range containers {
		c.Object.SetNamespace(cmp.Or(c.Object.GetNamespace(), provider.Namespace, "default"))
	}
	return containers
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

// InitContainers returns those of the pods that some containers are in.
func InitContainers(containers []Container) (found []Container) {
	seen := map[*corev1.PodTemplateSpec]bool{}
	for _, c := range containers {
		if seen[c.Pod] {
			continue
		}
		seen[c.Pod] = true
		for i := range c.Pod.Spec.InitContainers {
			found = append(found, Container{c.Object, c.Pod, &c.Pod.Spec.InitContainers[i]})
		}
	}
	return found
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

// Wanted is what a provider's config says of its controller. Any part may be empty.
type Wanted struct {
	Image string
	// Workload is NAME or KIND/NAME.
	Workload string
	// Main is the folder of the main package.
	Main string
}

// Find picks the container that runs the provider's binary.
func Find(candidates []Container, wanted Wanted) (Container, error) {
	if wanted.Workload != "" {
		named := filter(candidates, func(c Container) bool {
			name := c.Object.GetName()
			return wanted.Workload == name || strings.EqualFold(wanted.Workload, c.Object.GetKind()+"/"+name)
		})
		if len(named) == 0 {
			const format = "its manifests have no workload %q; set `workload` to the name of one of these:%s"
			return Container{}, errors.Errorf(format, wanted.Workload, list(candidates))
		}
		candidates = named
	}
	candidates = narrow(candidates,
		func(c Container) bool { return c.Runs(wanted.Image) },
		func(c Container) bool { return path.Base(Repository(c.Image)) == path.Base(Repository(wanted.Image)) },
		// A dependency that ships in the same manifests usually lacks the provider label.
		func(c Container) bool { return c.Object.GetLabels()[manifest.ProviderLabel] != "" },
		func(c Container) bool { return c.isNamedAfter(path.Base(wanted.Main)) },
	)
	// Workloads with one placeholder for their images are different programs, whatever their containers are called.
	if !inOneWorkload(candidates) && haveOneImage(candidates) && wanted.Image != "" && !candidates[0].Runs(wanted.Image) {
		return Container{}, ambiguous(candidates)
	}
	candidates = narrow(candidates,
		func(c Container) bool { return len(c.Command) > 0 && path.Base(c.Command[0]) == "manager" },
		func(c Container) bool { return c.Name == "manager" },
		func(c Container) bool { return slices.ContainsFunc(c.Args, isLeaderElection) },
		func(c Container) bool { return strings.HasSuffix(c.Object.GetName(), "controller-manager") },
	)
	// No setting could tell apart one workload's containers with one image. The caller warns of the others.
	if !inOneWorkload(candidates) || !haveOneImage(candidates) {
		return Container{}, ambiguous(candidates)
	}
	return candidates[0], nil
}

// isNamedAfter reports whether the container's program or workload has the name of a main package. Nearly all that
// kubebuilder makes are named manager, so that name says nothing.
func (c Container) isNamedAfter(main string) bool {
	if slices.Contains([]string{"manager", "controller", "controller-manager"}, main) {
		return false
	}
	runsMain := len(c.Command) > 0 && path.Base(c.Command[0]) == main
	return runsMain || strings.HasSuffix("-"+c.Object.GetName(), "-"+main)
}

func filter(candidates []Container, test func(Container) bool) []Container {
	return slices.DeleteFunc(slices.Clone(candidates), func(c Container) bool { return !test(c) })
}

// narrow keeps the candidates that pass each test in turn. A test that none passes is skipped.
func narrow(candidates []Container, tests ...func(Container) bool) []Container {
	for _, test := range tests {
		if passed := filter(candidates, test); len(passed) > 0 {
			candidates = passed
		}
	}
	return candidates
}

func inOneWorkload(candidates []Container) bool {
	return !slices.ContainsFunc(candidates, func(c Container) bool { return c.Object != candidates[0].Object })
}

func haveOneImage(candidates []Container) bool {
	return !slices.ContainsFunc(candidates, func(c Container) bool { return !c.Runs(candidates[0].Image) })
}

func list(candidates []Container) (lines string) {
	for _, c := range candidates {
		lines += "\n  " + c.Describe()
	}
	return lines
}

func ambiguous(candidates []Container) error {
	fix := "set `workload` in its config to the name of one"
	if inOneWorkload(candidates) {
		fix = "set `image` to an image that only that container has"
	}
	return errors.Errorf("it is ambiguous which container runs the binary; %s:%s", fix, list(candidates))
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
