package pod

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// quietPeriod is how long a pod may take to get ready before its log and events are shown. Tilt shows them only once
// the apply has ended.
const quietPeriod = 6 * time.Second

// rollout brings up the pod of a controller that has just been applied.
type rollout struct {
	client     *kube.Client
	controller workload.Container
	// binary is the file that the pod must run, or "" for whatever it has.
	binary string
	exec   func(ctx context.Context, namespace, pod, container string, args []string, stdin io.Reader) ([]byte, error)
	// started is the pod that has been told to start.
	started types.UID
}

// wait lasts until the controller runs, ready, in a pod of this very template. It fails with the log if the controller
// keeps crashing, since only a failing command turns a resource red.
func (r *rollout) wait(ctx context.Context) error {
	shown := &reporter{client: r.client, controller: r.controller}
	began := time.Now()
	return r.client.Retry(ctx, func() error {
		pod, err := r.findPod(ctx, runsTemplate)
		if err != nil {
			return err
		}
		crashing, err := r.check(ctx, pod)
		isLate := err != nil && time.Since(began) > quietPeriod
		if crashing || isLate {
			shown.showNews(ctx, pod)
		}
		return err
	})
}

// replaceIfAccountIsNewer deletes the controller's pod if its service account was deleted and made anew, since the pod's
// token has died with the old one.
func (r *rollout) replaceIfAccountIsNewer(ctx context.Context) error {
	pod, err := r.findPod(ctx, runsTemplate)
	if pod == nil {
		return err
	}
	account, err := r.client.Metadata(ctx, manifest.CoreRef("ServiceAccount", pod.Namespace, r.controller.ServiceAccount()))
	if account == nil || !pod.CreationTimestamp.Before(&account.CreationTimestamp) {
		return err
	}

	fmt.Fprintf(r.client.Log, "Replacing the pod %s, whose service account was recreated.\n", pod.Name)
	_, err = r.client.Delete(ctx, manifest.CoreRef("Pod", pod.Namespace, pod.Name), pod.UID)
	return err
}

// findPod returns a live pod of the controller that passes a test, or nil.
func (r *rollout) findPod(ctx context.Context, fits func(corev1.Pod, workload.Container) bool) (*corev1.Pod, error) {
	ref := manifest.CoreRef("Pod", r.controller.Object.GetNamespace(), "")
	pods, err := kube.List[corev1.Pod](ctx, r.client, ref, labels.Set(r.controller.Pod.Labels).String())
	for _, pod := range pods {
		// An evicted pod stays, beside the one that replaces it.
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && fits(pod, r.controller) {
			return &pod, nil
		}
	}
	return nil, err
}

func runsTemplate(pod corev1.Pod, controller workload.Container) bool {
	annotations := maps.Clone(pod.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { _, ours := controller.Pod.Annotations[key]; return !ours })
	isController := func(c corev1.Container) bool {
		return c.Image == controller.Image && slices.Equal(c.Command, controller.Command) &&
			slices.Equal(c.Args, controller.Args)
	}
	return maps.Equal(annotations, controller.Pod.Annotations) && slices.ContainsFunc(pod.Spec.Containers, isController)
}

// check returns no error once the pod is ready with the right binary.
func (r *rollout) check(ctx context.Context, pod *corev1.Pod) (crashing bool, err error) {
	if pod == nil {
		return false, kube.Waiting("%s has no new pod yet", r.controller.Object.Ref())
	}

	// The supervisor outlives its controller, so a container that keeps ending has a broken image or too little memory.
	running, problem := podState(pod, r.controller.Name)
	problem = redact.From(ctx).Hide(problem)
	keepsEnding := func(c corev1.ContainerStatus) bool {
		return c.Name == r.controller.Name && c.State.Waiting != nil && c.RestartCount >= supervisor.CrashLoopAfter
	}
	if slices.ContainsFunc(pod.Status.ContainerStatuses, keepsEnding) {
		return true, errors.Errorf("the container of the pod %s/%s keeps ending, with the log above: %s", pod.Namespace, pod.Name, problem)
	}

	if running {
		status, err := r.start(ctx, pod)
		switch {
		case status.CrashLoop:
			const format = "the controller keeps crashing, with the log above: %s; correct it and save"
			return true, errors.Errorf(format, status.Problem)
		case status.IsLasting:
			return true, errors.Errorf("the controller is not ready: %s", status.Problem)
		case err == nil:
			problem = cmp.Or(status.Problem, problem)
		case r.binary != "":
			problem = "its supervisor does not answer: " + err.Error()
		}
	}
	if problem != "" {
		return false, kube.Waiting("the pod %s/%s is not ready: %s", pod.Namespace, pod.Name, problem)
	}
	return false, nil
}

// podState tells whether a container runs and, unless its pod is ready, why that is not.
func podState(pod *corev1.Pod, container string) (running bool, problem string) {
	problem = cmp.Or(string(pod.Status.Phase), "it is new")
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return true, ""
		}
		problem = cmp.Or(condition.Message, problem)
	}
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			problem = fmt.Sprintf("%s: %s %s", status.Name, waiting.Reason, waiting.Message)
		}
		isOwnRunning := status.Name == container && status.State.Running != nil
		running = running || isOwnRunning
	}
	return running, problem
}

// status asks the supervisor in a pod.
func (r *rollout) status(ctx context.Context, pod *corev1.Pod) (status supervisor.Status, err error) {
	output, err := r.run(ctx, pod, supervisor.StatusCommand, nil)
	if err == nil {
		err = json.Unmarshal(output, &status)
	}
	return status, err
}

// start makes the supervisor run the right binary, and returns its status.
func (r *rollout) start(ctx context.Context, pod *corev1.Pod) (supervisor.Status, error) {
	status, err := r.status(ctx, pod)
	if err != nil {
		return status, err
	}
	loaded, err := r.loadUnlessThere(ctx, pod, status.Binary)
	if err == nil && !loaded {
		if r.started == pod.UID {
			return status, nil
		}
		// This also gives a controller that was crashing a new try, since this apply may be its fix.
		_, err = r.run(ctx, pod, supervisor.StartCommand, nil)
	}
	if err == nil {
		r.started = pod.UID
	}
	return supervisor.Status{Problem: "the controller is starting"}, err
}

// loadUnlessThere copies the binary into a pod that has another: one that an earlier Tilt put there, or the image's,
// if a save came after that was built.
func (r *rollout) loadUnlessThere(ctx context.Context, pod *corev1.Pod, has string) (loaded bool, err error) {
	if r.binary == "" {
		return false, nil
	}
	binary, err := os.Open(r.binary)
	if err != nil {
		return false, err
	}
	defer binary.Close()
	id, err := supervisor.BinaryID(binary)
	if err != nil || id == has {
		return false, err
	}
	if _, err := binary.Seek(0, io.SeekStart); err != nil {
		return false, err
	}
	fmt.Fprintf(r.client.Log, "Copying the current binary into the pod %s, which runs an older one.\n", pod.Name)
	_, err = r.run(ctx, pod, supervisor.LoadCommand(id), binary)
	return true, err
}

func (r *rollout) run(ctx context.Context, pod *corev1.Pod, args []string, stdin io.Reader) ([]byte, error) {
	return r.exec(ctx, pod.Namespace, pod.Name, r.controller.Name, args, stdin)
}
