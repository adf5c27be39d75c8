package render

import (
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// classify returns a provider's type. all holds its own objects and its additional resources.
func classify(spec providerSpec, record *cache.Recorder, own, all []*manifest.Object, warn warnFunc) provider.Classification {
	evidence := provider.Evidence{Name: spec.Name}
	evidence.Type, _ = provider.ParseType(spec.Config.Type) // It was checked when it was read.
	evidence.Label, evidence.CRDGroups = manifest.TypeEvidence(own)
	evidence.HasExtensionConfig = manifest.Any(all, func(ref manifest.Ref) bool {
		return ref.Is("runtime."+manifest.ClusterGroup, "ExtensionConfig")
	})

	// clusterctl-settings.json is read only if nothing else tells, so that an edit of it seldom renders again.
	class := provider.Classify(evidence)
	if class.Rule == provider.ByDefault {
		evidence.ClusterctlSettingsName = catalog.ReadClusterctlSettings(spec.Context, record).Name
		class = provider.Classify(evidence)
	}
	if class.Rule != provider.ByDefault || !spec.deployed() {
		return class
	}

	// A plain operator is told nothing of Cluster API's types.
	if len(class.Candidates) == 0 && repo.ModuleRoot(spec.Context) != "" && !repo.UsesClusterAPI(spec.Context, record) {
		return class
	}

	choices := "other, or one of clusterctl's such as infrastructure"
	if len(class.Candidates) > 0 {
		var words []string
		for _, candidate := range class.Candidates {
			words = append(words, candidate.Word())
		}
		choices = strings.Join(words, ", ") + " or other"
	}
	warn(fmt.Sprintf("its type is other (%s), so it stays out of clusterctl's inventory", class.Reason),
		"set `type` in its config to "+choices)
	return class
}

// versionOf returns a provider's version. It is the first of: its config's, its metadata's, that in its
// clusterctl-settings.json, and v0.0.99. A provider that stays out of the inventory has only the first.
// Only the metadata gives a contract too.
func versionOf(d catalog.Definition, kind provider.Type, record *cache.Recorder, warn warnFunc) (version, contract string, _ error) {
	if d.Config.Version != "" {
		canonical, _ := userfile.CanonicalVersion(d.Config.Version) // It was checked when it was read.
		return canonical, "", nil
	}
	if kind == provider.Other {
		return "", "", nil
	}

	metadata, err := catalog.ReadMetadata(d.Context, d.Repo, record)
	if err != nil || len(metadata.ReleaseSeries) > 0 {
		return metadata.Newest().DevVersion(), metadata.Newest().Contract, err
	}

	next := catalog.ReadClusterctlSettings(d.Context, record).Config.NextVersion
	if canonical, valid := userfile.CanonicalVersion(next); valid {
		return canonical, "", nil
	}

	fallback := metadata.Newest().DevVersion()
	warn("no metadata.yaml gives its version, so it is "+fallback+" in clusterctl's inventory",
		"add that file, or set `version` in its config")
	return fallback, "", nil
}
