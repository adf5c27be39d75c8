package provider

import (
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Type is one of clusterctl's seven provider types, or Other.
type Type string

// The types, spelt as in clusterctl's inventory. Other is not one of clusterctl's, and never enters the inventory.
const (
	Core             Type = "CoreProvider"
	Bootstrap        Type = "BootstrapProvider"
	ControlPlane     Type = "ControlPlaneProvider"
	Infrastructure   Type = "InfrastructureProvider"
	IPAM             Type = "IPAMProvider"
	RuntimeExtension Type = "RuntimeExtensionProvider"
	Addon            Type = "AddonProvider"
	Other            Type = "other"
)

// coreLabel is the one provider label, and the one inventory name, of the core.
const coreLabel = "cluster-api"

var types = []struct {
	Type
	word     string
	apiGroup string
}{
	{Core, "core", ""},
	{Bootstrap, "bootstrap", "bootstrap.cluster.x-k8s.io"},
	{ControlPlane, "control-plane", "controlplane.cluster.x-k8s.io"},
	{Infrastructure, "infrastructure", "infrastructure.cluster.x-k8s.io"},
	{IPAM, "ipam", "ipam.cluster.x-k8s.io"},
	{RuntimeExtension, "runtime-extension", "runtime.cluster.x-k8s.io"},
	{Addon, "addon", "addons.cluster.x-k8s.io"},
	{Other, "other", ""},
}

// ParseType reads a type written as a word ("control-plane") or as clusterctl does ("ControlPlaneProvider").
func ParseType(text string) (Type, error) {
	plain := strings.NewReplacer("-", "", "_", "", "provider", "")
	var words []string
	for _, t := range types {
		if plain.Replace(strings.ToLower(text)) == plain.Replace(t.word) {
			return t.Type, nil
		}
		words = append(words, t.word)
	}
	return "", &finding.Finding{Message: fmt.Sprintf("type %q is unknown", text), Cure: userfile.Suggest(text, words)}
}

// Word returns the type as a provider file spells it, such as "control-plane".
func (t Type) Word() string {
	for _, known := range types {
		if known.Type == t {
			return known.word
		}
	}
	return ""
}

// cutPrefix splits "ipam-metal3" into IPAM and "metal3". No prefix makes a provider the core.
func cutPrefix(name string) (t Type, rest string, found bool) {
	for _, known := range types {
		if rest, found := strings.CutPrefix(name, known.word+"-"); found && known.Type != Core && rest != "" {
			return known.Type, rest, true
		}
	}
	return "", name, false
}
