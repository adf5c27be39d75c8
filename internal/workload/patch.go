package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ProfilerPort is the profiler's port in a pod.
const ProfilerPort = 6060

const (
	liveVolume           = "tilt-prepare-live"
	configAnnotation     = "tilt-prepare/config-digest"
	maxWebhookTimeoutSec = 30
)

// Options say how the controller is to run.
type Options struct {
	Host      bool
	Image     string
	ExtraArgs []string
	Debug     plan.Debug
	// ConfigDigest goes into the pod, so that a changed Secret or ConfigMap restarts it.
	ConfigDigest string
}

// Patch makes the container run the built binary, or makes way for it on the host.
func (c Container) Patch(options Options) error {
	if len(c.Command) > 0 && (strings.HasSuffix(c.Command[0], "/sh") || slices.Contains([]string{"sh", "bash", "/bin/bash"}, c.Command[0])) {
		return errors.Errorf("%s starts through a shell, so its arguments cannot be told apart; give it the binary as its command in a kustomize overlay, and point kustomize_folder there", c.Describe())
	}
	c.Args = slices.Concat(c.Command[min(1, len(c.Command)):], c.Args)
	c.Command = c.Command[:min(1, len(c.Command))]
	for _, arg := range options.ExtraArgs {
		// The kubelet expands $(VAR) and $$ in arguments, and the user's text is to arrive as it is.
		if strings.Contains(arg, "$(") || strings.Contains(arg, "$$") {
			arg = strings.ReplaceAll(arg, "$", "$$")
		}
		c.Args = append(c.Args, arg)
	}
	if options.Host || options.Debug.Port != 0 {
		c.Args = withoutLeaderElection(c.Args)
	}
	replicas := 0
	if !options.Host {
		replicas = 1
		c.patchPod(options)
	}
	switch {
	case c.Object.GetKind() != "DaemonSet":
		c.Object.Set(replicas, "spec", "replicas")
	case options.Host:
		c.Pod.Spec.NodeSelector = map[string]string{"tilt-prepare/runs-on-host": "true"}
	}
	return c.Save()
}

func (c Container) patchPod(options Options) {
	debugging := options.Debug.Port != 0
	c.Command = supervisor.PodCommand(c.ReadyURL(), debugging, options.Debug.Continue)
	c.Image, c.ImagePullPolicy = options.Image, corev1.PullIfNotPresent
	c.LivenessProbe, c.StartupProbe = nil, nil
	if options.Debug.ProfilerPort != 0 {
		c.Args = SetFlag(c.Args, "profiler-address", fmt.Sprintf("127.0.0.1:%d", ProfilerPort))
	}
	if debugging || options.Debug.RaceDetector {
		c.Resources.Limits = nil
	}
	// A paused process fails an HTTP probe, which would take the webhooks' Service away from it.
	if debugging || c.ReadinessProbe == nil {
		c.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: supervisor.ReadyCommand}},
			PeriodSeconds: 2, TimeoutSeconds: 5,
		}
	}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: liveVolume, MountPath: supervisor.LiveDir})
	c.Pod.Spec.Volumes = append(c.Pod.Spec.Volumes, corev1.Volume{
		Name: liveVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	if c.Pod.Annotations == nil {
		c.Pod.Annotations = map[string]string{}
	}
	c.Pod.Annotations[configAnnotation] = options.ConfigDigest

	// The image's own user is not root, and a privileged container that names none expects to be.
	own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	pod := cmp.Or(c.Pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if *cmp.Or(own.Privileged, new(false)) && cmp.Or(own.RunAsUser, pod.RunAsUser) == nil && !*cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot, new(false)) {
		own.RunAsUser = new(int64(0))
	}
}

// PatchWebhooks drops the placeholder caBundle that the API server refuses, and gives a paused controller all the time it can get.
func PatchWebhooks(objects []*manifest.Object, debugging bool) {
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			if slices.Contains([]string{"", "Cg==", "XG4="}, strings.TrimSpace(webhook.Text("clientConfig", "caBundle"))) {
				webhook.Remove("clientConfig", "caBundle")
			}
			if debugging && o.Ref().IsAdmissionWebhook() {
				webhook.Set(maxWebhookTimeoutSec, "timeoutSeconds")
			}
		}
	}
}
