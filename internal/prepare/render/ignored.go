package render

import (
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// warnOfIgnoredKeys warns of the keys in a provider's settings that have no effect because of other keys.
func warnOfIgnoredKeys(spec providerSpec, isBuilt bool, warn warnFunc) {
	config := spec.Config
	const notBuilt = "it is not built from source"
	const giveImage = "remove them, or give it a `context` and an `image`"
	if !isBuilt {
		warnOfKeys(warn, notBuilt, giveImage, []keyUse{
			{"debug", spec.Debug != plan.Debug{}}, {"extra_args", len(spec.ExtraArgs) > 0},
			{"go_main", config.GoMain != ""}, {"build_tags", len(config.BuildTags) > 0}, {"ldflags", config.LDFlags != ""},
			{"generate", config.Generate != nil}, {"workload", config.Workload != ""},
			{"image", config.Image != ""}, {"image_files", len(config.ImageFiles) > 0}, {"pass_env", len(config.PassEnv) > 0},
		})
	} else if spec.Run != provider.RunHost {
		warnOfKeys(warn, "it runs in a pod", "remove them, or set `run: host`", []keyUse{{"pass_env", len(config.PassEnv) > 0}})
	}

	if spec.Module != nil {
		warnOfKeys(warn, "it is built from Cluster API's Go module", "remove them, or add a checkout to provider_repos", []keyUse{
			{"go_main", config.GoMain != ""}, {"generate", config.Generate != nil},
			{"live_reload_deps", len(config.LiveReloadDeps) > 0}, {"image_files", len(config.ImageFiles) > 0},
		})
	}

	if !spec.deployed() {
		warnOfKeys(warn, "apply_provider_yaml is false", "remove them", []keyUse{{"patches", len(config.Patches) > 0}})
	}

	if config.Helm != nil || spec.Components.Path != "" {
		warnOfKeys(warn, "kustomize does not make its manifests", "remove them", []keyUse{
			{"kustomize_folder", config.KustomizeFolder != ""}, {"kustomize_options", len(config.KustomizeOptions) > 0},
			{"helm", config.Helm != nil && spec.Components.Path != ""},
		})
	}
}

// keyUse is a key, and whether it is set.
type keyUse struct {
	key   string
	isSet bool
}

func warnOfKeys(warn warnFunc, reason, fix string, uses []keyUse) {
	var keys []string
	for _, use := range uses {
		if use.isSet {
			keys = append(keys, use.key)
		}
	}
	if len(keys) > 0 {
		warn("these keys are ignored, since "+reason+": "+strings.Join(keys, ", "), fix)
	}
}

// KindFix is the fix for whatever an embedded cluster cannot run.
const KindFix = "set `management_cluster: kind` if you need it"

// warnOfWorkloadsThatNeverRun warns of the workloads, other than the controller's, that an embedded cluster cannot run.
func warnOfWorkloadsThatNeverRun(objects []*manifest.Object, controller *plan.Controller, warn warnFunc) {
	for _, o := range objects {
		isController := controller != nil && o.GetKind() == controller.Kind && o.GetName() == controller.Name
		if o.Ref().IsWorkload() && !isController {
			warn(fmt.Sprintf("%s will not run, since the embedded cluster has no nodes", o.Ref()), KindFix)
		}
	}
}
