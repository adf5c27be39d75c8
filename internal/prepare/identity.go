package prepare

import (
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/version"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// classify gives the provider its type. Of its objects, those after the first own are its additional resources.
func (r *providerRenderer) classify(objects []*manifest.Object, own int, deployed bool) {
	evidence := provider.Evidence{Name: r.spec.Name}
	evidence.Type, _ = provider.ParseType(r.spec.Config.Type) // Checked when it was read; empty if unset.
	evidence.Label, evidence.CRDGroups = inventory.Evidence(objects[:own])
	evidence.HasExtensionConfig = manifest.Any(objects, func(ref manifest.Ref) bool {
		return ref.Is("runtime."+manifest.ClusterGroup, "ExtensionConfig")
	})
	class := provider.Classify(evidence)
	if class.Rule == provider.ByDefault {
		evidence.ClusterctlSettingsName = catalog.ReadClusterctlSettings(r.spec.Context, r.job.Inputs).Name
		class = provider.Classify(evidence)
	}
	r.Provider.Classification = class
	if class.Rule != provider.ByDefault || !deployed {
		return
	}
	choices := "other, or one of clusterctl's such as infrastructure"
	if len(class.Candidates) > 0 {
		var words []string
		for _, candidate := range class.Candidates {
			words = append(words, candidate.Word())
		}
		choices = strings.Join(words, ", ") + " or other"
	}
	r.warn(fmt.Sprintf("its type is other (%s), so it stays out of clusterctl's inventory", class.Reason),
		"set `type` in its config to "+choices)
}

// register gives the provider its version, and returns its objects with its entry for clusterctl's inventory.
func (r *providerRenderer) register(objects []*manifest.Object) (_ []*manifest.Object, err error) {
	if r.spec.Config.Version != "" {
		r.Provider.Version, _ = version.Canonical(r.spec.Config.Version)
	} else if r.Provider.Type != provider.Other {
		if r.Provider.Version, err = r.versionInRepo(); err != nil {
			return nil, err
		}
	}
	return inventory.Register(objects, r.Provider.Classification, r.Manifests.Namespace, r.Provider.Version), nil
}

// versionInRepo returns the version that the provider's metadata or clusterctl-settings.json gives, or else v0.0.99.
func (r *providerRenderer) versionInRepo() (string, error) {
	metadata, err := catalog.ReadMetadata(r.spec.Context, r.spec.Repo, r.job.Inputs)
	if err != nil || len(metadata.ReleaseSeries) > 0 {
		return metadata.Newest().DevVersion(), err
	}
	next := catalog.ReadClusterctlSettings(r.spec.Context, r.job.Inputs).Config.NextVersion
	if canonical, valid := version.Canonical(next); valid {
		return canonical, nil
	}
	fallback := metadata.Newest().DevVersion()
	r.warn("no metadata.yaml gives its version, so it is "+fallback+" in clusterctl's inventory",
		"add that file, or set `version` in its config")
	return fallback, nil
}
