package deploy

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// CreateOtherProvidersCRDs creates the missing CRDs of the other enabled providers, whose own apply waits for their builds. Many
// controllers ask only once whether a kind is there. Whatever goes wrong is left for that apply to report.
func CreateOtherProvidersCRDs(ctx context.Context, client *kube.Client, p *plan.Plan, provider *plan.Provider) {
	for _, other := range p.Providers {
		if other.Name == provider.Name || other.CRDs == 0 {
			continue
		}
		if record, err := ReadRecord(ctx, client, ProviderRecord(other.Name)); err != nil || record.CRDDigest == other.CRDDigest {
			continue
		}

		// A create cannot undo what the provider's own apply may be doing at the same time.
		objects, _ := manifest.ReadFiles(other.Files...)
		var there []string
		for _, o := range objects {
			if !o.Ref().IsCRD() || slices.Contains(other.Shared, o.Ref().Key()) {
				continue
			}
			live, err := client.Metadata(ctx, o.Ref())
			if err == nil && live == nil {
				err = client.Create(ctx, o)
			}
			if err == nil {
				there = append(there, o.GetName())
			}
		}
		for _, name := range there {
			waitCtx, cancel := context.WithTimeout(ctx, 5*kube.QuickTimeout)
			_ = client.WaitEstablished(waitCtx, name)
			cancel()
		}
	}
}

// ForeignGroups returns the API groups that the roles among some objects name, that need CRDs, and that no enabled
// provider ships. Cluster API's are left out: nearly all roles name them all, to allow for any provider.
func ForeignGroups(p *plan.Plan, objects []*manifest.Object) (groups []string) {
	for _, o := range objects {
		var rules []rbacv1.PolicyRule
		if !o.Ref().Is(rbacv1.GroupName, "Role", "ClusterRole") || o.Get(&rules, "rules") != nil {
			continue
		}
		for _, rule := range rules {
			groups = append(groups, rule.APIGroups...)
		}
	}
	slices.Sort(groups)
	groups = slices.DeleteFunc(slices.Compact(groups), func(group string) bool {
		return !(manifest.Ref{APIVersion: group + "/v1"}).IsCustom() || strings.HasSuffix("."+group, "."+manifest.ClusterGroup)
	})

	// The files were printed by us, so a CRD's group is known by its line.
	for _, manifests := range p.AllManifests() {
		for _, path := range manifests.Files {
			if len(groups) > 0 && manifests.CRDs > 0 {
				text, _ := os.ReadFile(path) // Applying reports one that cannot be read.
				groups = slices.DeleteFunc(groups, func(group string) bool { return bytes.Contains(text, []byte("\n  group: "+group+"\n")) })
			}
		}
	}
	return groups
}
