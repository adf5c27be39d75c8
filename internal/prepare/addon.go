package prepare

import (
	stderrors "errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (p *Project) findAddons() ([]plan.Addon, error) {
	s := p.Settings
	var addons []plan.Addon
	var problems []error
	add := func(addon plan.Addon, at finding.Position) {
		taken := slices.ContainsFunc(addons, func(a plan.Addon) bool { return a.Name == addon.Name })
		if taken || tilt.IsReserved(addon.Name) {
			message := fmt.Sprintf("the name %q is, or could be, that of another Tilt resource", addon.Name)
			problems = append(problems, finding.New(at, message, "choose another"))
		}
		addons = append(addons, addon)
	}
	for i, name := range s.DeployObservability {
		at := s.Position("deploy_observability", strconv.Itoa(i))
		root := filepath.Join(p.Catalog.Checkout, "hack", "observability")
		switch _, isDir := p.record.Stat(filepath.Join(root, name)); {
		case slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(name)):
			tools := tilt.ObservabilityTools()
			if p.Catalog.Checkout != "" {
				tools = subfolders(root)
			}
			cure := "list those that you want, from " + strings.Join(tools, ", ")
			problems = append(problems, finding.New(at, "deploy_observability must be a list of tools, or false", cure))
		case p.Catalog.Checkout == "":
			message := name + " comes from a cluster-api checkout"
			problems = append(problems, finding.New(at, message, "add one to provider_repos"))
		case !isDir:
			message := fmt.Sprintf("%s has no tool %q", root, name)
			problems = append(problems, finding.New(at, message, userfile.Suggest(name, subfolders(root))))
		case slices.Index(s.DeployObservability, name) == i:
			add(plan.Addon{
				Manifests: plan.Manifests{Name: name}, Dir: filepath.Join(root, name),
				Deferred: true, Workload: tilt.ObservedWorkload(name),
			}, at)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.AdditionalKustomizations)) {
		dir := userfile.ResolvePath(s.Dir, s.AdditionalKustomizations[name])
		add(plan.Addon{Manifests: plan.Manifests{Name: name}, Dir: dir}, s.Position("additional_kustomizations", name))
	}
	return addons, stderrors.Join(problems...)
}

func subfolders(dir string) []string {
	var names []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}
