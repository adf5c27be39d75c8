package prepare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// missingServices warns of each Service that a provider's webhooks call and that no provider or addon has. It is
// silent while some manifests are unknown, since those may hold the Service.
func missingServices(p *plan.Plan, done outcomes) (warnings []*finding.Finding) {
	hasFailed := func(addon plan.Addon) bool { return addon.Error != "" }
	isUnknown := func(provider plan.Provider) bool { return isIncomplete(provider) && provider.Module == nil }
	if slices.ContainsFunc(p.Providers, isUnknown) || slices.ContainsFunc(p.Addons, hasFailed) {
		return nil
	}

	seen, manifests := map[string]bool{}, p.AllManifests()
	for i, objects := range done.summaries() {
		for _, object := range objects {
			if object.Ref.Is("", "Service") {
				seen[cmp.Or(object.Ref.Namespace, manifests[i].Namespace)+"/"+object.Ref.Name] = true
			}
		}
	}

	for i, rendered := range done.providers {
		callers := rendered.Result.CalledServices
		for _, service := range slices.Sorted(maps.Keys(callers)) {
			if seen[service] {
				continue
			}
			seen[service] = true
			warnings = append(warnings, &finding.Finding{
				Message: fmt.Sprintf("%s: a webhook of %s calls the Service %s, which is not in the manifests, so it will never answer",
					p.Providers[i].Name, callers[service], service),
				Cure: "add that Service to the manifests, correct the name and namespace in the webhook's clientConfig, " +
					"or leave the webhook out",
			})
		}
	}

	if len(warnings) > 0 && tilt.UserDeploys(p.Dir) {
		return nil
	}
	return warnings
}
