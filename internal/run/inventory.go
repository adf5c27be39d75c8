package run

import (
	"context"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
)

// ApplyInventoryCRD creates clusterctl's Provider CRD, unless clusterctl has.
func (s *Session) ApplyInventoryCRD(ctx context.Context) error {
	objects, err := manifest.ParseDocument(inventory.CRD)
	if err != nil {
		return err
	}
	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) error {
		return deploy.CreateIfMissing(ctx, client, objects[0])
	})
}
