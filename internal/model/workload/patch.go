package workload

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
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

// Patch makes the container run the built binary, or makes way for it on the host. It warns of what it must drop.
func (c Container) Patch(options Options) (warnings []string) {
	if err := c.Object.GetAll(&corev1.PodTemplateSpec{}, "spec", "template"); err != nil {
		warnings = append(warnings, fmt.Sprintf("%s has a field in its pod that Kubernetes does not know, which is dropped (%v); correct or remove it", c.Object.Ref(), err))
	}
	if !c.unwrapShell() {
		warnings = append(warnings, c.Describe()+" starts through a shell script, which is dropped; give the binary its arguments with extra_args")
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
	c.Save()
	return warnings
}

// unwrapShell takes the command out of `sh -c`, and reports whether that lost nothing.
func (c Container) unwrapShell() bool {
	all := slices.Concat(c.Command, c.Args)
	if len(c.Command) == 0 || !slices.Contains([]string{"sh", "bash", "ash"}, path.Base(all[0])) {
		return true
	}
	c.Command, c.Args = nil, nil
	if len(all) != 3 || !strings.HasSuffix(all[1], "c") {
		return false
	}
	script := strings.TrimPrefix(strings.TrimSpace(strings.ReplaceAll(all[2], "\\\n", " ")), "exec ")
	words, err := shellquote.Split(script)
	if err != nil || strings.ContainsAny(script, ";|&<>$`\n") {
		return false
	}
	c.Command = words
	return true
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

// WaitsForDebugger reports whether a controller is held at its start until a debugger lets it go.
func WaitsForDebugger(debug plan.Debug) bool { return debug.Port != 0 && !debug.Continue }

// PatchWebhooks drops the placeholder caBundle that the API server refuses. When debugging, it gives admission
// webhooks the longest timeout, for the sake of a paused controller.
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
