package session

import (
	"context"
	"io"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ApplyOptions say how to apply.
type ApplyOptions struct {
	// Image holds the built binary, for a controller in a pod.
	Image string
	// Wait makes the apply last until the controller is ready and its webhooks answer.
	Wait bool
	// Workloads gets the applied workloads as YAML, which is how Tilt finds their pods.
	Workloads io.Writer
}

// Apply applies a provider, and prints its workloads.
func (s *Session) Apply(ctx context.Context, name string, options ApplyOptions) error {
	provider, err := s.prepared(name)
	if err != nil {
		return err
	}
	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) (err error) {
		if err := s.hold(ctx, client, deploy.ProviderRecord(name)); err != nil {
			return err
		}
		if provider.Controller == nil || !provider.OnHost() {
			if err := host.Leave(ctx, client, name); err != nil {
				return err
			}
		}
		deploy.CreateOtherProvidersCRDs(ctx, client, s.Plan, provider)

		var applied []*manifest.Object
		if provider.Controller == nil {
			applied, err = s.applyAsItIs(ctx, client, provider, options.Wait)
		} else {
			applied, err = s.runnerOf(provider, options).Apply(ctx, client)
		}
		if err != nil {
			return err
		}
		if err := printWorkloads(ctx, client, applied, options.Workloads); err != nil {
			return err
		}

		// On the host, `run` applies the late set.
		records := []string{deploy.ProviderRecord(name)}
		if provider.Controller == nil || !provider.OnHost() {
			records = append(records, deploy.LateRecord(name))
		}
		if err := s.noteApplied(ctx, client, records...); err != nil {
			return err
		}
		s.Step.Succeed()
		return nil
	})
}

// applyAsItIs applies a provider whose manifests run no binary of the user's, such as a release.
func (s *Session) applyAsItIs(
	ctx context.Context, client *kube.Client, provider *plan.Provider, wait bool,
) ([]*manifest.Object, error) {
	objects, err := manifest.ReadFiles(provider.Files...)
	if err != nil {
		return nil, err
	}
	early, late, err := deploy.ProviderSetsWithCA(ctx, client, s.Plan, provider, objects)
	if err != nil {
		return nil, err
	}

	return early.Objects, deploy.ApplyInOrder(ctx, client, early, late, func() error {
		if !wait || !provider.HasWorkloads {
			return nil
		}
		return deploy.WaitForWebhooks(ctx, client, early.Objects)
	})
}

// printWorkloads prints the workloads among the objects, with only what Tilt needs to find their pods: arguments and
// variables may hold secrets.
func printWorkloads(ctx context.Context, client *kube.Client, objects []*manifest.Object, to io.Writer) error {
	var printed []*manifest.Object
	for _, o := range objects {
		if !o.Ref().IsWorkload() {
			continue
		}
		live, err := client.Metadata(ctx, o.Ref())
		if err != nil {
			return errors.Wrapf(err, "reading back %s", o.Ref())
		}
		if live == nil {
			return errors.Errorf("%s was deleted just after it was applied; apply it again", o.Ref())
		}
		var pod corev1.PodTemplateSpec
		if err := o.Get(&pod, "spec", "template"); err != nil {
			return err
		}
		var containers []corev1.Container
		for _, container := range pod.Spec.Containers {
			containers = append(containers, corev1.Container{Name: container.Name, Image: container.Image})
		}
		short := o.Ref().Empty()
		short.SetUID(live.UID)
		short.Set(pod.Labels, "spec", "template", "metadata", "labels")
		short.Set(containers, "spec", "template", "spec", "containers")
		printed = append(printed, short)
	}
	stream, err := manifest.Encode(printed)
	if err == nil {
		_, err = to.Write(stream)
	}
	return err
}
