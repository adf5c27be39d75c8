package host

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// accountFolder is where a pod has its service account's token and namespace.
const accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount"

// difference is something that a controller would have in its pod, and lacks on the host.
type difference struct {
	finding.Finding
	// signs are texts in its last words that point to this.
	signs []string
	// isLikely is set if something suggests that it matters. Any other is only told after one of its signs.
	isLikely bool
}

// Differences returns what a provider's controller would have in its pod, and may miss on the host. It needs no build
// and no cluster.
func Differences(p *plan.Plan, provider *plan.Provider) (found []*finding.Finding) {
	for _, each := range compare(p, provider) {
		if each.isLikely {
			found = append(found, finding.New(each.Position, provider.Name+": "+each.Message, each.Cure))
		}
	}
	return found
}

// comparison collects the differences of one controller.
type comparison struct {
	provider  *plan.Provider
	container workload.Container
	code      endpoint.Code
	// podFix is the way out of any of them.
	podFix      string
	differences []difference
}

func (c *comparison) add(isLikely bool, at finding.Position, message, fix string, signs ...string) {
	c.differences = append(c.differences, difference{*finding.New(at, message, fix), signs, isLikely})
}

// compare returns all differences. Cluster API's own controllers are known to do without theirs.
func compare(p *plan.Plan, provider *plan.Provider) []difference {
	e, err := endpoint.Read(p, provider, io.Discard)
	if e == nil || err != nil || provider.Module != nil {
		return nil // Applying reports the error.
	}
	objects, _ := manifest.ReadFilesWithoutCRDs(provider.Files...) // Applying reports manifests that cannot be read.

	c := &comparison{provider: provider, container: e.Container, code: e.Code(), podFix: workload.PodFix(p.Cluster)}
	c.compareContainers()
	c.compareVolumes()
	c.compareImage()
	c.compareIdentity(objects)
	return c.differences
}

func (c *comparison) compareContainers() {
	pod := c.container.Pod.Spec
	for _, other := range pod.InitContainers {
		signs := []string{}
		for _, mount := range other.VolumeMounts {
			signs = append(signs, c.ownPathsOf(mount.Name)...)
		}
		c.add(true, finding.Position{}, "the init container "+other.Name+" does not run on the host", "if the controller needs it, "+c.podFix, signs...)
	}

	// A proxy that guards the metrics does nothing for the controller.
	for _, other := range pod.Containers {
		if other.Name != c.container.Name && !strings.Contains(other.Name+other.Image, "rbac-proxy") {
			c.add(true, finding.Position{}, "the sidecar "+other.Name+" does not run on the host", "if the controller needs it, "+c.podFix,
				"connection refused")
		}
	}
}

// ownPathsOf returns where the controller mounts a volume.
func (c *comparison) ownPathsOf(volume string) (paths []string) {
	for _, mount := range c.container.VolumeMounts {
		if mount.Name == volume {
			paths = append(paths, mount.MountPath)
		}
	}
	return paths
}

// compareVolumes finds those whose copies the controller may never learn of.
func (c *comparison) compareVolumes() {
	values := slices.Clone(c.container.Args)
	for _, variable := range c.container.Env {
		values = append(values, variable.Value)
	}

	for mount, volume := range podenv.Mounts(c.container) {
		// The temporary folder, with the usual one for certificates, goes by TMPDIR and by the build.
		folder := path.Clean(mount.MountPath)
		if folder == "/tmp" || folder == workload.DefaultCertDir || folder == accountFolder {
			continue
		}

		hasFlag, fixedAt := c.code.PathsIn(folder)
		isReached := hasFlag || slices.ContainsFunc(values, func(value string) bool {
			return files.IsWithin(value[strings.LastIndex(value, "=")+1:], folder)
		})
		message := fmt.Sprintf("%s is the pod's volume %s, and on the host only an argument, a variable or a flag's default leads to its copy",
			folder, volume.Name)
		isScratch := fixedAt.File == "" && volume.EmptyDir != nil
		c.add(!isReached && !isScratch, fixedAt, message, "have the code take that path from one of those, or "+c.podFix, " "+folder, `"`+folder)
	}
}

// compareIdentity finds what the controller may expect of being a pod in the cluster.
func (c *comparison) compareIdentity(objects []*manifest.Object) {
	inCluster := c.code.Uses("k8s.io/client-go/rest.InClusterConfig")
	c.add(inCluster.File != "", inCluster, "rest.InClusterConfig works only in a pod",
		"use controller-runtime's GetConfig, which also reads $KUBECONFIG, or "+c.podFix, "unable to load in-cluster configuration")

	_, fixedAt := c.code.PathsIn(accountFolder)
	c.add(fixedAt.File != "", fixedAt, "only a pod has the service account's folder, "+accountFolder,
		"have the code fall back on $KUBECONFIG, whose context has the account and the namespace, or "+c.podFix, accountFolder)

	flags := "--" + strings.Join(workload.LeaderElectionFlags, ", --")
	c.add(false, finding.Position{}, "leader election is on, and no flag that is known turns it off: "+flags,
		"turn it off with extra_args or a variable in pass_env, or set the manager's LeaderElectionNamespace, or "+c.podFix,
		"unable to find leader election namespace")

	c.add(false, finding.Position{}, "the names of Services do not resolve on the host",
		"give it another address with extra_args, or "+c.podFix, ".svc: no such host", ".svc on ", ".svc.cluster.local")

	// Nearly every controller is told its pod's name, but few may read that pod.
	isToldName := slices.ContainsFunc(c.container.Env, func(variable corev1.EnvVar) bool {
		from := variable.ValueFrom
		return from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.name"
	})
	name := podenv.PodName(c.provider.Controller)
	c.add(isToldName && slices.ContainsFunc(objects, grantsPods), finding.Position{}, "there is no Pod of the name that it is given, "+name,
		"if the controller reads its own Pod, "+c.podFix, name+`" not found`, name+`\" not found`)
}

// grantsPods reports whether an object is a role that lets pods be read.
func grantsPods(o *manifest.Object) bool {
	var rules []rbacv1.PolicyRule
	return o.Ref().Is(rbacv1.GroupName, "Role", "ClusterRole") && o.Get(&rules, "rules") == nil &&
		slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods") })
}
