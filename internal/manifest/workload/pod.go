package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ProfilerPort is the profiler's port in a pod.
const ProfilerPort = 6060

const (
	liveVolume       = "tilt-prepare-live"
	configAnnotation = "tilt-prepare/config-digest"
)

// PodOptions say how the controller is to run in its pod.
type PodOptions struct {
	Image     string
	ExtraArgs []string
	Debug     plan.Debug
	Webhooks  Webhooks
	// ConfigDigest goes into the pod, so that a changed Secret or ConfigMap restarts it.
	ConfigDigest string
}

// PatchForPod makes the container run the built binary under the supervisor, once. It warns of what it must drop.
func (c Container) PatchForPod(options PodOptions) (warnings []*finding.Finding) {
	warnings = c.flattenArgs(options.ExtraArgs)
	// A new process would wait for the old one's lease. extra_args may turn leader election back on, but not under a
	// debugger, where a pause would cost the lease and so end the process.
	off := len(c.Args) - len(options.ExtraArgs)
	if options.Debug.Port != 0 {
		off = len(c.Args)
	}
	c.Args = append(withoutLeaderElection(c.Args[:off]), c.Args[off:]...)
	if c.Object.GetKind() == "Deployment" {
		// With no lease, only this keeps the old pod and the new from reconciling at once.
		c.Object.Set(appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, "spec", "strategy")
	}
	c.useSupervisor(options)
	c.keepRootIfPrivileged()
	if c.Object.GetKind() != "DaemonSet" {
		c.Object.Set(1, "spec", "replicas")
	}
	c.Save()
	return warnings
}

func (c Container) useSupervisor(options PodOptions) {
	debugging := options.Debug.Port != 0
	c.Command = supervisor.PodOptions{
		ReadyURL: cmp.Or(c.ReadyURL(), c.readySocket()), WebhookPort: options.Webhooks.Port, WebhookPaths: options.Webhooks.Paths,
		Debug: debugging, Continue: options.Debug.Continue,
	}.Command()
	c.Image, c.ImagePullPolicy = options.Image, corev1.PullIfNotPresent
	c.LivenessProbe, c.StartupProbe = nil, nil
	if options.Debug.ProfilerPort != 0 {
		c.Args = SetFlag(c.Args, supervisor.ProfilerFlags[0], fmt.Sprintf("127.0.0.1:%d", ProfilerPort))
	}
	if debugging || options.Debug.RaceDetector {
		c.Resources.Limits = nil
	}
	// The supervisor makes the container's own probe. It knows that a paused process is well, and that one which keeps
	// crashing is not.
	c.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: supervisor.ReadyCommand}},
		PeriodSeconds: 2, TimeoutSeconds: 5,
	}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: liveVolume, MountPath: supervisor.LiveDir})
	c.Pod.Spec.Volumes = append(c.Pod.Spec.Volumes, corev1.Volume{
		Name: liveVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	if c.Pod.Annotations == nil {
		c.Pod.Annotations = map[string]string{}
	}
	c.Pod.Annotations[configAnnotation] = options.ConfigDigest
}

// readySocket returns the address of a readiness probe that only connects, as a URL, or "".
func (c Container) readySocket() string {
	if c.ReadinessProbe == nil || c.ReadinessProbe.TCPSocket == nil {
		return ""
	}
	return fmt.Sprint("tcp://127.0.0.1:", c.PortNumber(c.ReadinessProbe.TCPSocket.Port))
}

// keepRootIfPrivileged runs a privileged container that names no user as root, which it expects and the image's own
// user is not.
func (c Container) keepRootIfPrivileged() {
	own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	pod := cmp.Or(c.Pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	namesUser := cmp.Or(own.RunAsUser, pod.RunAsUser) != nil || *cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot, new(false))
	if *cmp.Or(own.Privileged, new(false)) && !namesUser {
		own.RunAsUser = new(int64(0))
	}
}
