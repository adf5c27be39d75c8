package prepare

import (
	"strings"

	"github.com/tilt-prepare/tilt-prepare/plan"
)

// warnOfIdleKeys warns of the keys in a provider's settings that others leave with no effect.
func (r *providerRenderer) warnOfIdleKeys() {
	config, isBuilt := r.spec.Config, r.Provider.Build != nil
	const notBuilt = "it is not built from source"
	const giveImage = "remove them, or give it a `context` and an `image`"
	if !isBuilt {
		r.warnOfKeys(notBuilt, giveImage, []keyUse{
			{"debug", r.spec.Debug != plan.Debug{}}, {"extra_args", len(r.spec.ExtraArgs) > 0},
			{"go_main", config.GoMain != ""}, {"build_tags", len(config.BuildTags) > 0}, {"ldflags", config.LDFlags != ""},
			{"generate", config.Generate != nil}, {"workload", config.Workload != ""},
			{"image", config.Image != ""}, {"image_files", len(config.ImageFiles) > 0},
		})
	}
	if r.spec.Module != nil {
		r.warnOfKeys("it is built from Cluster API's Go module", "remove them, or add a checkout to provider_repos", []keyUse{
			{"go_main", config.GoMain != ""}, {"generate", config.Generate != nil},
			{"live_reload_deps", len(config.LiveReloadDeps) > 0}, {"image_files", len(config.ImageFiles) > 0},
		})
	}
	if config.ApplyProviderYAML != nil && !*config.ApplyProviderYAML {
		r.warnOfKeys("apply_provider_yaml is false", "remove them", []keyUse{{"patches", len(config.Patches) > 0}})
	}
	if config.Helm != nil || r.spec.Components.Path != "" {
		r.warnOfKeys("kustomize does not make its manifests", "remove them", []keyUse{
			{"kustomize_folder", config.KustomizeFolder != ""}, {"kustomize_options", len(config.KustomizeOptions) > 0},
			{"helm", config.Helm != nil && r.spec.Components.Path != ""},
		})
	}
}

// keyUse is a key, and whether it is set.
type keyUse struct {
	key   string
	isSet bool
}

func (r *providerRenderer) warnOfKeys(reason, cure string, uses []keyUse) {
	var keys []string
	for _, use := range uses {
		if use.isSet {
			keys = append(keys, use.key)
		}
	}
	if len(keys) > 0 {
		r.warn("these keys are ignored, since "+reason+": "+strings.Join(keys, ", "), cure)
	}
}
