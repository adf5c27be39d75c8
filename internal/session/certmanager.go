package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tilt-dev/clusterid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// certManagerVersionAnnotation is how clusterctl knows which cert-manager it would upgrade.
const certManagerVersionAnnotation = "cert-manager.clusterctl.cluster.x-k8s.io/version"

// ApplyCertManager installs cert-manager, labelled as clusterctl would, if it is needed and the cluster has none of
// its own.
func (s *Session) ApplyCertManager(ctx context.Context, wait bool) error {
	wanted := s.Plan.CertManager
	if wanted == nil {
		fmt.Fprintln(s.Log, "cert-manager is not needed, or deploy_cert_manager is false.")
		return nil
	}
	if err := s.NeedSettings(); err != nil {
		return err
	}

	var client *kube.Client
	var crd *metav1.ObjectMeta
	if err := s.withCluster(ctx, func(ctx context.Context, connected *kube.Client) (err error) {
		client = connected
		crd, err = client.Metadata(ctx, manifest.CertificateCRD())
		return err
	}); err != nil {
		return err
	}
	if crd != nil && !deploy.LastAppliedBy(deploy.CertManagerRecord, crd) {
		fmt.Fprintln(s.Log, "The cluster has its own cert-manager, which is left alone.")
		return s.Step.SetObjects(nil)
	}

	// On a slow line these take long, so they do not count against apply_timeout.
	objects, err := s.fetchCertManager(ctx, wanted)
	if err != nil {
		return err
	}
	if crd == nil && wanted.PreloadImages && client.Product == clusterid.ProductKIND {
		s.preload(ctx, client.KindName(), objects)
	}

	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) error {
		set := deploy.Set{Name: deploy.CertManagerRecord, Dir: s.dir(), Objects: objects}
		if err := deploy.Apply(ctx, client, set); err != nil {
			return err
		}
		if err := s.noteApplied(ctx, client, set.Name); err != nil || !wait {
			return err
		}
		return deploy.WaitForWebhooks(ctx, client, objects)
	})
}

// fetchCertManager returns cert-manager's objects, with the marks by which clusterctl knows one of its own.
func (s *Session) fetchCertManager(ctx context.Context, wanted *plan.CertManager) ([]*manifest.Object, error) {
	if err := release.CertManager(s.Settings).Fetch(ctx, wanted.Manifest, s.Log); err != nil {
		return nil, err
	}
	objects, err := manifest.Load(wanted.Manifest.Path)
	for _, o := range objects {
		o.SetLabel(manifest.ClusterctlLabel, "")
		o.SetLabel(manifest.CoreLabel, "cert-manager")
		o.SetAnnotation(certManagerVersionAnnotation, wanted.Version)
	}
	return objects, err
}

// preload copies the images of workloads into a kind cluster. It only warns of a failure, since the node can still pull
// an image itself.
func (s *Session) preload(ctx context.Context, cluster string, objects []*manifest.Object) {
	nodes, err := kind.FindNodes(command.Engine(s.Plan.Cluster.BuildEngine), cluster)
	if err != nil {
		fmt.Fprintf(s.Log, "Warning: no image was preloaded, so the node will pull them: %v\n", err)
		return
	}

	containers, _ := workload.All(objects) // Applying reports a malformed one.
	for _, container := range containers {
		progress.SayWait(s.Log, "Preloading %s", container.Image)
		ctx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
		if err := nodes.Preload(ctx, container.Image); err != nil {
			fmt.Fprintf(s.Log, "Warning: %s was not preloaded, so the node will pull it: %v\n", container.Image, cmp.Or(context.Cause(ctx), err))
		}
		cancel()
	}
}
