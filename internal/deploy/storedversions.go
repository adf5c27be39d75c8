package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// checkCRDs comes before a set's CRDs are applied. It checks them, unless they are known to be those of the last apply.
func (s Set) checkCRDs(ctx context.Context, client *kube.Client, record *Record) error {
	if s.CRDDigest != "" && s.CRDDigest == record.CRDDigest {
		return nil
	}

	// If the apply fails halfway, the cluster has neither the old CRDs nor the new ones.
	record.CRDDigest = ""
	return checkStoredVersions(ctx, client, s)
}

// checkStoredVersions fails if CRDs of the set lack a version in which the cluster has stored objects, as when an
// older release follows a newer one. The API server would refuse only the first, after taking others.
func checkStoredVersions(ctx context.Context, client *kube.Client, set Set) error {
	var names, lines []string
	for _, o := range set.Objects {
		if !o.Ref().IsCRD() || slices.Contains(set.Shared, o.Ref().Key()) {
			continue
		}
		var live struct {
			Status struct{ StoredVersions []string }
		}
		if _, err := client.Get(ctx, o.Ref(), &live); err != nil {
			return err
		}
		type version struct{ Name string }
		var shipped []version
		if len(live.Status.StoredVersions) == 0 || o.Get(&shipped, "spec", "versions") != nil {
			continue // The API server reports malformed versions.
		}
		dropped := slices.DeleteFunc(live.Status.StoredVersions, func(name string) bool {
			return slices.Contains(shipped, version{name})
		})
		if len(dropped) > 0 {
			names, lines = append(names, o.GetName()), append(lines, o.GetName()+": "+strings.Join(dropped, ", "))
		}
	}
	if len(names) == 0 {
		return nil
	}
	cause := errors.Errorf("nothing was applied, because these manifests drop versions in the cluster's storedVersions:\n  %s\n"+
		"Go back to manifests that have them (for the core, with capi_version).", strings.Join(lines, "\n  "))
	return resetNeeded(ctx, client, cause, names)
}
