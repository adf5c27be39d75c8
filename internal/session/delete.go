package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// Delete takes down the workloads and admission webhooks of a provider or an addon, even one no longer enabled.
func (s *Session) Delete(ctx context.Context, name string, addon bool) error {
	// A change of run or label renames the resource, and Tilt deletes the old one while it applies the new.
	for _, resource := range s.Plan.Resources {
		deploysIt := slices.Equal(resource.Delete, []string{"delete", name})
		if !addon && s.Resource != "" && resource.Name != s.Resource && deploysIt {
			fmt.Fprintf(s.Log, "%s has taken over, so nothing is deleted.\n", resource.Name)
			return nil
		}
	}
	record := deploy.ProviderRecord(name)
	if addon {
		record = deploy.AddonRecord(name)
	}
	return s.withCluster(ctx, func(ctx context.Context, client *kube.Client) error {
		if err := deploy.CheckHolder(ctx, client, record, s.dir()); err != nil {
			return err
		}
		if !addon {
			if err := host.Leave(ctx, client, name); err != nil {
				return err
			}
		}
		if err := deploy.TakeDown(ctx, client, s.dir(), record); err != nil {
			return err
		}
		return s.tilt().Release(ctx, client, record)
	})
}
