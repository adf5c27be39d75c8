package session

import (
	"context"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// ApplyInventoryCRD creates clusterctl's Provider CRD, unless clusterctl has.
func (s *Session) ApplyInventoryCRD(ctx context.Context) error {
	objects, err := manifest.ParseDocument(manifest.InventoryCRD)
	if err != nil {
		return err
	}
	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) error {
		return deploy.CreateIfMissing(ctx, client, objects[0])
	})
}
