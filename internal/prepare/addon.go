package prepare

import (
	"context"
	stderrors "errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func addonKind(addon plan.Addon) cache.Kind {
	if addon.Deferred {
		return cache.Observability
	}
	return cache.Kustomization
}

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

func (p *Project) prepareAddon(ctx context.Context, store cache.Store, addon plan.Addon) cache.Outcome[rendered] {
	if addon.Deferred {
		return cache.Outcome[rendered]{Result: rendered{Manifests: addon.Manifests}}
	}
	return cache.Do(ctx, store, cache.ID{Name: addon.Name, Kind: addonKind(addon)}, addon.Dir, func(j cache.Job, last rendered) (rendered, error) {
		return renderAddon(ctx, j, p.Dir, addon, kustomize.Request{
			Key: "additional_kustomizations." + addon.Name, CheckedSchemas: last.CheckedSchemas,
			Position: p.Settings.Position("additional_kustomizations", addon.Name),
		})
	})
}

// RenderDeferred builds an addon that preparing left for later, because that pulls charts.
func RenderDeferred(ctx context.Context, dir workdir.Dir, addon plan.Addon) (plan.Manifests, error) {
	j := cache.NewJob(nil)
	result, err := renderAddon(ctx, j, dir, addon, kustomize.Request{Key: "deploy_observability"})
	return result.Manifests, err
}

// renderAddon builds an addon's kustomization. Like upstream it substitutes nothing, since dashboards and scripts are
// full of ${...}.
func renderAddon(
	ctx context.Context, j cache.Job, dir workdir.Dir, addon plan.Addon, request kustomize.Request,
) (rendered, error) {
	r := rendered{Manifests: plan.Manifests{Name: addon.Name}}
	request.Dir, request.Flags, request.Inputs = addon.Dir, kustomize.AddonFlags, j.Inputs
	result, err := kustomize.Build(ctx, request)
	if err != nil {
		return r, err
	}
	objects, err := manifest.ParsePrinted(result.Documents)
	if err != nil {
		return r, err
	}
	r.CheckedSchemas = result.Schemas.Names()
	r.Manifests.Namespace, r.Manifests.NeedsCertManager = namespaceOf(objects), needsCertManager(objects)
	r.summarize(objects, nil)
	workload.PatchWebhooks(objects, false)
	err = r.writeObjects(j, cache.ID{Name: addon.Name, Kind: addonKind(addon)}.YAML(dir), objects, result.Schemas)
	return r, err
}
