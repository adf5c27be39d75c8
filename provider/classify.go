package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Rule names the rule that gave a provider its type.
type Rule string

// The rules, in the order in which they are tried.
const (
	ByType               Rule = "type"
	ByName               Rule = "name"
	ByLabel              Rule = "label"
	ByCRDs               Rule = "crds"
	ByExtensionConfig    Rule = "extension-config"
	ByClusterctlSettings Rule = "clusterctl-settings"
	ByDefault            Rule = "default"
)

// Evidence is what Classify goes by.
type Evidence struct {
	// Type is the type that the user gave, or "".
	Type Type
	// Name is the provider's name in its provider file.
	Name string
	// Label is the value of cluster.x-k8s.io/provider in its manifests, or "".
	Label string
	// CRDGroups are the API groups of its CRDs.
	CRDGroups []string
	// HasExtensionConfig is set if its manifests register a runtime extension.
	HasExtensionConfig bool
	// ClusterctlSettingsName is the name in its clusterctl-settings.json, or "".
	ClusterctlSettingsName string
}

// Classification is a provider's type, why it has it, and what clusterctl calls the provider.
type Classification struct {
	Type   Type   `json:"type"`
	Rule   Rule   `json:"rule"`
	Reason string `json:"reason"`
	// Candidates are the types that the CRDs point to, when they point to several.
	Candidates []Type `json:"candidates,omitempty"`
	// ClusterctlName is the name in `clusterctl init --ipam NAME`. It is empty for Other.
	ClusterctlName string `json:"clusterctl_name,omitempty"`
	// ClusterctlLabel is the provider label and the inventory object's name. It is empty for Other.
	ClusterctlLabel string `json:"clusterctl_label,omitempty"`
}

// Classify gives a provider its type by the first rule that answers. An unknown provider is Other, never Core.
func Classify(e Evidence) Classification {
	c := firstRule(e)
	switch c.Type {
	case Other:
	case Core:
		c.ClusterctlName, c.ClusterctlLabel = coreLabel, coreLabel
	default:
		// Released manifests carry the label, so it is the name under which clusterctl may already know the provider.
		name := cmp.Or(e.Label, e.Name)
		if c.Rule == ByClusterctlSettings {
			name = e.ClusterctlSettingsName
		}
		if name == coreLabel {
			name = e.Name
		}
		_, name, _ = cutPrefix(name)
		c.ClusterctlName = strings.Trim(strings.ToLower(strings.ReplaceAll(name, "_", "-")), "-.")
		c.ClusterctlLabel = c.Type.Word() + "-" + c.ClusterctlName
	}
	return c
}

func firstRule(e Evidence) Classification {
	if e.Type != "" {
		return Classification{Type: e.Type, Rule: ByType, Reason: "type is set"}
	}
	if t, _, found := cutPrefix(e.Name); found {
		return Classification{Type: t, Rule: ByName, Reason: fmt.Sprintf("name starts with %s-", t.Word())}
	}
	if e.Label == coreLabel {
		return Classification{Type: Core, Rule: ByLabel, Reason: "label " + e.Label}
	}
	if t, _, found := cutPrefix(e.Label); found {
		return Classification{Type: t, Rule: ByLabel, Reason: "label " + e.Label}
	}
	var candidates []Type
	var group string
	for _, t := range types {
		inGroup := func(g string) bool { return strings.HasSuffix("."+g, "."+t.apiGroup) }
		if t.apiGroup != "" && slices.ContainsFunc(e.CRDGroups, inGroup) {
			candidates, group = append(candidates, t.Type), t.apiGroup
		}
	}
	switch t, _, isNamed := cutPrefix(e.ClusterctlSettingsName); {
	case len(candidates) == 1:
		return Classification{Type: candidates[0], Rule: ByCRDs, Reason: "CRDs in " + group}
	case len(candidates) == 0 && e.HasExtensionConfig:
		return Classification{Type: RuntimeExtension, Rule: ByExtensionConfig, Reason: "registers an ExtensionConfig"}
	case isNamed:
		return Classification{Type: t, Rule: ByClusterctlSettings, Reason: "clusterctl-settings.json"}
	case len(candidates) == 0:
		return Classification{Type: Other, Rule: ByDefault, Reason: "no rule matched"}
	}
	return Classification{Type: Other, Rule: ByDefault, Reason: "CRDs of several types", Candidates: candidates}
}
