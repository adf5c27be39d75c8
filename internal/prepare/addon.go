package prepare

import (
	stderrors "errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// findAddons returns the observability tools and the additional kustomizations that the settings ask for. checkout is
// the folder of a cluster-api checkout, or "". The error lists all that is wrong.
func findAddons(s *settings.Settings, checkout string, record *cache.Recorder) ([]plan.Addon, error) {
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

	// A tool that is listed twice counts once.
	for i, name := range s.DeployObservability {
		at := s.Position("deploy_observability", strconv.Itoa(i))
		if dir, err := findTool(checkout, name, at, record); err != nil {
			problems = append(problems, err)
		} else if slices.Index(s.DeployObservability, name) == i {
			add(plan.Addon{Manifests: plan.Manifests{Name: name}, Dir: dir, Deferred: true, Workload: tilt.ObservedWorkload(name)}, at)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(s.AdditionalKustomizations)) {
		dir := userfile.ResolvePath(s.Dir, s.AdditionalKustomizations[name])
		add(plan.Addon{Manifests: plan.Manifests{Name: name}, Dir: dir}, s.Position("additional_kustomizations", name))
	}
	return addons, stderrors.Join(problems...)
}

// findTool returns the folder of an observability tool, which the settings name at the given place.
func findTool(checkout, name string, at finding.Position, record *cache.Recorder) (string, error) {
	root := filepath.Join(checkout, "hack", "observability")
	dir := filepath.Join(root, name)

	switch _, isDir := record.Stat(dir); {
	case slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(name)):
		tools := tilt.ObservabilityTools()
		if checkout != "" {
			tools = subfolders(root)
		}
		fix := "list those that you want, from " + strings.Join(tools, ", ")
		return "", finding.New(at, "deploy_observability must be a list of tools, or false", fix)
	case checkout == "":
		return "", finding.New(at, name+" comes from a cluster-api checkout", "add one to provider_repos")
	case !isDir:
		return "", finding.New(at, fmt.Sprintf("%s has no tool %q", root, name), userfile.Suggest(name, subfolders(root)))
	}
	return dir, nil
}

func subfolders(dir string) []string {
	var names []string
	for _, entry := range files.ListOrEmpty(dir) {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}
