package session

import (
	"cmp"
	"context"

	"github.com/pkg/errors"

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
		crd := objects[0]
		if err := deploy.CreateIfMissing(ctx, client, crd); err != nil {
			return err
		}
		live, err := client.Metadata(ctx, crd.Ref())
		if live == nil {
			return cmp.Or(err, errors.Errorf("%s was deleted just after it was applied; apply it again", crd.Ref()))
		}
		return s.Step.SetObjects([]manifest.Instance{{Ref: crd.Ref(), UID: live.UID}})
	})
}
