package run

import (
	"context"
	"io"
	"os"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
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

func providerRecord(name string) string { return "provider/" + name }
func lateRecord(name string) string     { return "provider/" + name + "/late" }
func addonRecord(name string) string    { return "addon/" + name }

func setOf(record string, manifests plan.Manifests, objects []*manifest.Object) deploy.Set {
	return deploy.Set{Name: record, Objects: objects, Namespace: manifests.Namespace, Shared: manifests.Shared, CRDDigest: manifests.CRDDigest}
}

// earlySet holds those of a provider's objects that need not wait for its controller.
func earlySet(provider *plan.Provider, objects []*manifest.Object) deploy.Set {
	set := setOf(providerRecord(provider.Name), provider.Manifests, nil)
	set.Objects, set.Later = deploy.SplitLate(objects)
	return set
}

func controllerIn(objects []*manifest.Object, provider *plan.Provider) (workload.Container, error) {
	return workload.Read(objects, provider.Controller.Kind, provider.Controller.Name, provider.Controller.Container)
}

// Apply applies a provider. For one on the host, Run applies the objects that must wait for the controller.
func (s *Session) Apply(ctx context.Context, name string, options ApplyOptions) error {
	provider, err := s.prepared(name)
	if err != nil {
		return err
	}
	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) error {
		if provider.OnHost() && provider.Controller != nil {
			early, err := s.applyForHost(ctx, client, provider, nil)
			if err != nil {
				return err
			}
			return printWorkloads(ctx, client, early, options.Workloads)
		}
		return s.applyInCluster(ctx, client, provider, options)
	})
}

func (s *Session) applyInCluster(ctx context.Context, client *kube.Client, provider *plan.Provider, options ApplyOptions) error {
	objects, err := manifest.ReadFiles(provider.Files...)
	if err != nil {
		return err
	}
	var controller workload.Container
	if provider.Controller != nil {
		if options.Image == "" {
			return errors.Errorf("%s runs in a pod and needs the image with your build; let Tilt apply it, or pass --image", provider.Name)
		}
		// After a switch from the host, Tilt builds the image at once, and again when the binary arrives.
		if _, err := os.Stat(s.dir().Binary(provider.Name, false)); err != nil && s.Resource != "" {
			return errors.Errorf("the image lacks the binary of %s; it is applied once that is built", provider.Name)
		}
		if controller, err = controllerIn(objects, provider); err != nil {
			return err
		}
		controller.Image = options.Image
		controller.Save()
	}
	early := earlySet(provider, objects)
	if err := s.applyLocked(ctx, client, provider.Name, early, deploy.Apply); err != nil {
		return err
	}
	if options.Wait && provider.Controller != nil {
		if err := deploy.WaitForPod(ctx, client, controller); err != nil {
			return err
		}
	}
	if options.Wait && provider.HasWorkloads && !heldByDebugger(provider) {
		if err := deploy.WaitForWebhooks(ctx, client, early.Objects); err != nil {
			return err
		}
	}
	if err := deploy.Apply(ctx, client, setOf(lateRecord(provider.Name), provider.Manifests, early.Later)); err != nil {
		return err
	}
	return printWorkloads(ctx, client, early.Objects, options.Workloads)
}

func heldByDebugger(provider *plan.Provider) bool {
	return provider.Controller != nil && provider.Debug.Port != 0 && !provider.Debug.Continue
}

// applyLocked keeps the build, the apply and the process of one provider from writing its record at once.
func (s *Session) applyLocked(ctx context.Context, client *kube.Client, name string, set deploy.Set, apply func(context.Context, *kube.Client, deploy.Set) error) error {
	unlock, err := s.dir().Lock(ctx, "apply-"+name)
	if err != nil {
		return err
	}
	defer unlock()
	return apply(ctx, client, set)
}

func hostDigest(provider *plan.Provider, endpoint *host.Endpoint) string {
	return digest.Of(provider.Digest, provider.Shared, endpoint.Digest())
}

// applyForHost applies a provider with its webhooks pointed at its endpoint, which it resolves if it is nil.
func (s *Session) applyForHost(ctx context.Context, client *kube.Client, provider *plan.Provider, endpoint *host.Endpoint) ([]*manifest.Object, error) {
	objects, err := manifest.ReadFiles(provider.Files...)
	if err != nil {
		return nil, err
	}
	if endpoint == nil {
		controller, err := controllerIn(objects, provider)
		if err != nil {
			return nil, err
		}
		if endpoint, err = host.Resolve(ctx, client, s.Plan, provider, controller, false); err != nil {
			return nil, err
		}
	}
	set := earlySet(provider, endpoint.Point(objects))
	set.Digest = hostDigest(provider, endpoint)
	return set.Objects, s.applyLocked(ctx, client, provider.Name, set, deploy.Apply)
}

// printWorkloads prints only what Tilt needs, since arguments and variables may hold secrets.
func printWorkloads(ctx context.Context, client *kube.Client, objects []*manifest.Object, to io.Writer) error {
	var printed []*manifest.Object
	for _, o := range objects {
		if !o.Ref().IsWorkload() {
			continue
		}
		live, err := client.Metadata(ctx, o.Ref())
		if err != nil || live == nil {
			return errors.Wrapf(err, "reading back %s", o.Ref())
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
