package tilt

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// The resources that belong to no provider, and the endings of those that do.
const (
	inventoryResource   = "provider_crd"
	certManagerResource = "cert_manager"
	releaseResource     = "capi_release"
	watchResource       = "cluster_watch"

	binarySuffix     = "_binary"
	controllerSuffix = "_controller"
	manifestsSuffix  = "_manifests"
	templatesSuffix  = ".templates"
	classesSuffix    = ".clusterclasses"
)

// IsReserved reports whether a name is, or could become, that of a resource made here.
func IsReserved(name string) bool {
	return slices.Contains([]string{inventoryResource, certManagerResource, releaseResource, watchResource}, name) ||
		slices.ContainsFunc([]string{binarySuffix, controllerSuffix, manifestsSuffix, templatesSuffix, classesSuffix},
			func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// SafeName turns text into what Tilt takes as a label and as a resource's name, with room for an ending.
// A text in another script gets a name from its digest.
func SafeName(text string) string { return cmp.Or(Readable(text), "x"+digest.Of(text)[:7]) }

// Readable is SafeName, but it returns "" for a text of which nothing can be kept.
func Readable(text string) string {
	text = strings.Map(func(r rune) rune {
		isAlphanumeric := r < utf8.RuneSelf && unicode.In(r, unicode.Letter, unicode.Digit)
		if isAlphanumeric || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, text)
	return strings.Trim(text[:min(len(text), 63-len(classesSuffix))], "-._")
}

// binaryResource returns the name of the resource that builds a provider.
func binaryResource(p *plan.Provider) string { return strings.ToLower(p.Label) + binarySuffix }

func controllerResource(p *plan.Provider) string { return strings.ToLower(p.Label) + controllerSuffix }

// applyResource returns the name of the resource that applies a provider's manifests.
func applyResource(p *plan.Provider) string {
	if runsOnHost(p) {
		return strings.ToLower(p.Label) + manifestsSuffix
	}
	return controllerResource(p)
}

// runsOnHost reports whether a provider has a process on the host. One that failed, or is not downloaded yet, is
// taken to have one, so that its resources stay as they are.
func runsOnHost(p *plan.Provider) bool {
	mayHaveController := p.Controller != nil || p.Error != "" || len(p.Downloads) > 0
	return p.OnHost() && mayHaveController
}
