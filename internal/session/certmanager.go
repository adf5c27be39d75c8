package session

import (
	"context"
	"fmt"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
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

	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) error {
		crd, err := client.Metadata(ctx, manifest.CertificateCRD())
		if err != nil {
			return err
		}
		if crd != nil && !deploy.LastAppliedBy(deploy.CertManagerRecord, crd) {
			fmt.Fprintln(s.Log, "The cluster has its own cert-manager, which is left alone.")
			return s.noteApplied(ctx, client)
		}

		if err := release.CertManager(s.Settings).Fetch(ctx, wanted.Manifest, s.Log); err != nil {
			return err
		}
		objects, err := manifest.Load(wanted.Manifest.Path)
		if err != nil {
			return err
		}

		// clusterctl knows a cert-manager of its own by these marks.
		for _, o := range objects {
			o.SetLabel(manifest.ClusterctlLabel, "")
			o.SetLabel(manifest.CoreLabel, "cert-manager")
			o.SetAnnotation(certManagerVersionAnnotation, wanted.Version)
		}

		if crd == nil && wanted.PreloadImages && client.Product == clusterid.ProductKIND {
			s.preload(ctx, client.KindName(), objects)
		}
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

// preload copies the images of workloads into a kind cluster. It only warns of a failure, since
// the node can still pull an image itself.
func (s *Session) preload(ctx context.Context, cluster string, objects []*manifest.Object) {
	containers, _ := workload.All(objects) // Applying reports a malformed one.
	for _, container := range containers {
		fmt.Fprintf(s.Log, "Preloading %s\n", container.Image)
		if err := kind.Preload(ctx, command.Engine(s.Plan.Cluster.BuildEngine), cluster, container.Image); err != nil {
			fmt.Fprintf(s.Log, "Warning: %s was not preloaded, so the node will pull it: %v\n", container.Image, err)
		}
	}
}
