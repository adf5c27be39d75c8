package prepare

import (
	"cmp"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// names hands out names that differ even in lower case.
type names map[string]bool

// claim returns the first free candidate, or the last with a number.
func (n names) claim(candidates ...string) string {
	last := candidates[len(candidates)-1]
	for i := 0; ; i++ {
		if i == len(candidates) {
			candidates = append(candidates, last+"-"+strconv.Itoa(i+1))
		}
		if key := strings.ToLower(candidates[i]); !n[key] {
			n[key] = true
			return candidates[i]
		}
	}
}

// makeNamesUnique settles the labels, images and template names that Tilt would refuse to see twice.
func makeNamesUnique(p *plan.Plan) {
	labels, images := names{}, names{}
	for i := range p.Providers {
		current := &p.Providers[i]
		name := tilt.SafeName(current.Name)
		current.Label = labels.claim(cmp.Or(tilt.Readable(current.Label), name), name)
		if current.Build == nil || current.Build.Image == "" {
			continue
		}
		build := *current.Build
		// Without a registry of the user's, Tilt would push to the one in the image's name: the project's own.
		if p.Cluster.DefaultRegistry == "" && current.Controller != nil {
			build.Image = workload.LocalImagePrefix + path.Base(build.Image)
		}
		build.Image = images.claim(build.Image)
		current.Build = &build
	}

	resources, uses := names{}, map[string]int{}
	for _, addon := range p.Addons {
		resources.claim(addon.Name)
	}
	for _, template := range p.Templates {
		uses[templateName(template)]++
		uses[templateName(template, template.Provider)]++
	}
	for i, template := range p.Templates {
		// Equal flavors are all qualified, so that a name never moves to another file when a provider is enabled.
		candidates := []string{templateName(template), templateName(template, template.Provider),
			templateName(template, template.Provider, filepath.Base(filepath.Dir(template.File)))}
		isTaken := func(name string) bool { return uses[name] > 1 || tilt.IsReserved(name) }
		for len(candidates) > 1 && isTaken(candidates[0]) {
			candidates = candidates[1:]
		}
		p.Templates[i].Name = resources.claim(candidates...)
	}
}

func templateName(template plan.Template, qualifiers ...string) string {
	flavor := template.Flavor
	if tilt.Readable(flavor) == "" {
		flavor = tilt.SafeName(flavor)
	}
	name := strings.Join(append(qualifiers, flavor), "-")
	if template.ClusterClass {
		name += ".clusterclass"
	}
	return tilt.SafeName(name)
}
