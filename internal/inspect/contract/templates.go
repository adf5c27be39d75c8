package contract

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// kindKey matches the kind of an object or of a reference, before any comment on its line. A template is not YAML until
// its variables are filled in.
var kindKey = regexp.MustCompile(`(?m)^[^#\n]*?\bkind: *["']?([A-Z]\w+)`)

// UnshippedKinds returns a breach for each kind in a template that is named like a provider's own, and that no CRD has.
// A running loop hides that, since it never deletes a CRD. own are the provider's objects, and shipped are the names of
// all providers' CRDs.
func UnshippedKinds(template plan.Template, own []*manifest.Object, providerType provider.Type, shipped []string) (breaches []Breach) {
	stems, isKnown := map[string]bool{}, map[string]bool{}
	for _, o := range own {
		kind := o.Text("spec", "names", "kind")
		if _, stem := roleOf(kind, providerType); o.Ref().IsCRD() && stem != "" {
			stems[stem], isKnown[kind] = true, true
		}
	}

	text, _ := userfile.ReadText(template.File, userfile.MaxTemplate) // Preparing reports a template that cannot be read.
	for _, match := range kindKey.FindAllSubmatchIndex(text, -1) {
		kind := string(text[match[2]:match[3]])
		hasPlural := func(crd string) bool { return strings.HasPrefix(crd, strings.ToLower(kind)+"s.") }
		if _, stem := roleOf(kind, providerType); !stems[stem] || isKnown[kind] || slices.ContainsFunc(shipped, hasPlural) {
			continue
		}

		isKnown[kind] = true
		at := finding.Position{File: template.File, Line: 1 + bytes.Count(text[:match[2]], []byte("\n"))}
		if template.Folder != "" {
			at = finding.Position{File: template.Folder}
		}
		breaches = append(breaches, Breach{
			Rule: "unshipped", Kind: kind, Message: fmt.Sprintf("%s is in no enabled provider's manifests, and %s uses it", kind, at),
			Cure: "list its CRD in the kustomization, such as config/crd/kustomization.yaml, or enable the provider that has it",
		})
	}
	return breaches
}
