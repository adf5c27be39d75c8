package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// guessEntries describes the providers in a repo by their manifests: the one at its root, or else each one in a folder
// below that, or else its Helm chart.
func guessEntries(ctx context.Context, dir string, log io.Writer) ([]provider.Entry, error) {
	var configs []provider.Config
	for _, pattern := range []string{".", "*"} {
		found, _ := fs.Glob(os.DirFS(dir), path.Join(pattern, "config", "default"))
		for _, folder := range found {
			if context := path.Dir(path.Dir(folder)); context == "." {
				configs = append(configs, provider.Config{})
			} else if !slices.Contains([]string{"test", "hack", "vendor"}, context) {
				configs = append(configs, provider.Config{Context: context})
			}
		}
		if len(configs) > 0 {
			break
		}
	}

	if chart := findChart(dir); len(configs) == 0 && chart != "" {
		configs = append(configs, provider.Config{Helm: &provider.Helm{Chart: chart}})
	}
	if len(configs) == 0 {
		const cure = "run this in a provider's repo, or write a tilt-provider.yaml with `kustomize_folder` or `helm`"
		return nil, fmt.Errorf("%s: %w; %s", dir, ErrNoManifests, cure)
	}

	var entries []provider.Entry
	for _, config := range configs {
		entry := guessEntry(ctx, dir, config, log)
		if slices.ContainsFunc(entries, func(other provider.Entry) bool { return other.Name == entry.Name }) {
			entry.Name = tilt.SafeName(entry.Name + "-" + config.Context)
		}
		entries = append(entries, entry)
	}
	for i := range entries {
		if label := shortLabel(entries[i].Name, len(entries) > 1); label != entries[i].Name {
			entries[i].Config.Label = label
		}
	}
	return entries, nil
}

func guessEntry(ctx context.Context, dir string, config provider.Config, log io.Writer) provider.Entry {
	name := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(filepath.Base(dir)), "cluster-api-"), "provider-")
	name = tilt.SafeName(name)
	found, err := inspect(ctx, definitionOf(dir, provider.Entry{Name: name, Config: config}))
	if err != nil {
		fmt.Fprintf(log, "Warning: the controller's image is a guess, which tilt-provider.yaml can correct: %v\n", err)
		found.image = "controller"
	}
	if found.label == "cluster-api" {
		found.label = ""
	}
	config.Image = found.image
	return provider.Entry{Name: tilt.SafeName(cmp.Or(found.label, name)), Config: config}
}

func definitionOf(dir string, entry provider.Entry) catalog.Definition {
	definition := catalog.Definition{Name: entry.Name, Repo: dir, Context: dir, Config: entry.Config}
	definition.Context = definition.Path(entry.Config.Context, inputs.NewRecorder(nil))
	return definition
}

// shortLabel returns a name without the words that all providers have, since Tilt's log shows only the start and the
// end of a resource's name. Where a repo has several providers, two letters of the type tell them apart.
func shortLabel(name string, withType bool) string {
	suffix := ""
	for _, known := range []struct{ prefix, suffix string }{
		{"infrastructure-", "-in"}, {"bootstrap-", "-bs"}, {"control-plane-", "-cp"}, {"runtime-extension-", "-rx"},
		{"addon-", "-ad"}, {"cluster-api-", ""}, {"provider-", ""},
	} {
		if rest, found := strings.CutPrefix(name, known.prefix); found && rest != "" {
			name, suffix = rest, cmp.Or(suffix, known.suffix)
		}
	}
	if withType {
		return name + suffix
	}
	return name
}

// findChart returns the only chart near the repo's root, or the one that is named after the repo.
func findChart(dir string) string {
	var charts []string
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		found, _ := fs.Glob(os.DirFS(dir), path.Join(pattern, "Chart.yaml"))
		for _, file := range found {
			if path.Base(path.Dir(file)) == filepath.Base(dir) {
				return path.Dir(file)
			}
			charts = append(charts, path.Dir(file))
		}
		if len(charts) == 1 {
			return charts[0]
		}
	}
	return ""
}

// inspection is what a provider's manifests say of it.
type inspection struct {
	// label is their provider label.
	label string
	// image is the controller's, in workload.
	image    string
	workload manifest.Ref
}

func inspect(ctx context.Context, definition catalog.Definition) (found inspection, _ error) {
	objects, err := render.Objects(ctx, definition)
	if err != nil {
		return found, err
	}
	found.label, _ = inventory.Evidence(objects)
	containers, err := workload.All(objects)
	if err != nil || len(containers) == 0 {
		return found, err
	}
	config := definition.Config
	wanted := workload.Wanted{Image: config.Image, Workload: config.Workload, Main: config.GoMain}
	controller, err := workload.Find(containers, wanted)
	if err == nil {
		found.image, found.workload = workload.Repository(controller.Image), controller.Object.Ref()
	}
	return found, err
}
