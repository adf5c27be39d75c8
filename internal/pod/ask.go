package pod

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Ask returns the status of the supervisor in a provider's pod, and whether that has the binary that was built last.
func Ask(
	ctx context.Context, client *kube.Client, dir workdir.Dir, provider *plan.Provider,
) (status supervisor.Status, isCurrent bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.AnswerTimeout)
	defer cancel()
	r, pod, err := podOf(ctx, client, provider)
	if err != nil {
		return status, false, err
	}
	status, err = r.status(ctx, pod)
	if err != nil {
		return status, false, errors.Wrapf(err, "the pod %s does not answer", pod.Name)
	}

	id, err := supervisor.FileID(dir.ImageBinary(provider.Name))
	return status, id == status.Binary, err
}

// Restart has the supervisor in a provider's pod start the controller anew.
func Restart(ctx context.Context, client *kube.Client, provider *plan.Provider) error {
	r, pod, err := podOf(ctx, client, provider)
	if err != nil {
		return err
	}
	_, err = r.run(ctx, pod, supervisor.RestartCommand, nil)
	return errors.Wrapf(err, "restarting the controller in the pod %s", pod.Name)
}

// podOf returns a provider's pod. A workload has one, and that starts only when the one before has gone.
func podOf(ctx context.Context, client *kube.Client, provider *plan.Provider) (*rollout, *corev1.Pod, error) {
	objects, err := manifest.ReadNamed(provider.Controller.Name, provider.Files...)
	if err != nil {
		return nil, nil, err
	}
	controller, err := workload.ReadController(objects, provider.Controller)
	if err != nil {
		return nil, nil, err
	}
	controller.Object.SetNamespace(provider.Controller.Namespace)

	r := &rollout{client: client, controller: controller, exec: client.Exec}
	pod, err := r.findPod(ctx, func(corev1.Pod, workload.Container) bool { return true })
	if err != nil || pod == nil {
		return nil, nil, cmp.Or(err, errors.Errorf("%s has no pod", controller.Object.Ref()))
	}
	return r, pod, nil
}
