package workload

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// DefaultCertDir is where controller-runtime looks for its certificate, below the temporary folder.
const DefaultCertDir = "/tmp/k8s-webhook-server/serving-certs"

// PodFix returns how to give a controller all that the host cannot.
func PodFix(cluster plan.Cluster) string {
	if cluster.Embedded {
		return "run it in a pod, with `management_cluster: kind` and `run: pod` in the settings"
	}
	return "run it in a pod, with `run: pod` for it in the settings"
}

// MountsEngineSocket reports whether the container's pod mounts the socket of its node's container engine.
func (c Container) MountsEngineSocket() bool {
	return slices.ContainsFunc(c.Pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.HostPath != nil && slices.Contains([]string{"docker.sock", "podman.sock"}, path.Base(volume.HostPath.Path))
	})
}

// PatchForHost makes way for the binary on the host: the workload keeps the arguments, and runs no pod. It warns of
// what it must drop.
func (c Container) PatchForHost(extraArgs []string) (warnings []*finding.Finding) {
	warnings = c.flattenArgs(extraArgs)
	// The user's own flag wins.
	own := len(c.Args) - len(extraArgs)
	c.Args = append(withoutLeaderElection(c.Args[:own]), c.Args[own:]...)
	if c.Object.GetKind() == "DaemonSet" {
		c.Pod.Spec.NodeSelector = map[string]string{"tilt-prepare/runs-on-host": "true"}
	} else {
		c.Object.Set(0, "spec", "replicas")
	}
	c.Save()
	return warnings
}

// CertificateSecrets returns the Secrets that cert-manager would fill for the Certificates among the objects.
func CertificateSecrets(objects []*manifest.Object) []string {
	var secrets []string
	for _, o := range objects {
		if o.Ref().Is(manifest.CertManagerGroup, "Certificate") {
			secrets = append(secrets, o.Text("spec", "secretName"))
		}
	}
	return secrets
}

// WithoutHostCertificates leaves out cert-manager's objects, unless a workload that stays in the cluster mounts one
// of their Secrets. A controller on the host gets its certificate from the local CA.
func WithoutHostCertificates(objects []*manifest.Object, controller Container) []*manifest.Object {
	secrets := CertificateSecrets(objects)
	mountsOne := func(volume corev1.Volume) bool {
		return volume.Secret != nil && slices.Contains(secrets, volume.Secret.SecretName)
	}
	containers, _ := All(objects) // The controller was found among them, so they can be read.
	for _, c := range containers {
		isController := c.Object.GetKind() == controller.Object.GetKind() && c.Object.GetName() == controller.Object.GetName()
		if !isController && slices.ContainsFunc(c.Pod.Spec.Volumes, mountsOne) {
			return objects
		}
	}
	return manifest.Without(objects, manifest.Ref.IsCertManagerKind)
}
