package scaffold

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// guessEntries describes the providers in a repo by their manifests. If those of one cannot be read, its name and image
// are placeholders, and unread says why.
func guessEntries(ctx context.Context, dir string) (entries []provider.Entry, unread, err error) {
	configs, err := findLayout(dir)
	if err != nil {
		return nil, nil, err
	}

	for _, config := range configs {
		entry, err := guessEntry(ctx, dir, config)
		unread = errors.Join(unread, err)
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
	return entries, unread, nil
}

// guessEntry describes one provider. The entry can be prepared even with an error, which preparing then reports.
func guessEntry(ctx context.Context, dir string, config provider.Config) (provider.Entry, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(filepath.Base(dir)), "cluster-api-"), "provider-")
	definition := definitionOf(dir, provider.Entry{Name: tilt.SafeName(name), Config: config})
	found, err := inspect(ctx, definition)
	if found.label != "" && found.label != "cluster-api" {
		name = found.label
	}
	config.Image = found.image
	return provider.Entry{Name: tilt.SafeName(name), Config: config}, err
}

func definitionOf(dir string, entry provider.Entry) catalog.Definition {
	definition := catalog.Definition{Name: entry.Name, Repo: dir, Context: dir, Config: entry.Config}
	definition.Context = definition.Path(entry.Config.Context, cache.NewRecorder(nil))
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

// inspection is what a provider's manifests say of it.
type inspection struct {
	// label is their provider label.
	label string
	// image is the controller's, in workload. It is a placeholder if the controller is not known.
	image    string
	workload manifest.Ref
}

// placeholderImage makes a provider one that is built. Preparing then says which container is unclear, and what to set.
const placeholderImage = "controller"

// inspect fails only if the manifests cannot be read.
func inspect(ctx context.Context, definition catalog.Definition) (inspection, error) {
	found := inspection{image: placeholderImage}
	objects, err := render.Objects(ctx, definition)
	if err != nil {
		return found, err
	}
	found.label, _ = manifest.TypeEvidence(objects)

	containers, err := workload.All(objects)
	if err != nil || len(containers) == 0 {
		found.image = ""
		return found, err
	}

	config := definition.Config
	wanted := workload.Wanted{Image: config.Image, Workload: config.Workload, Main: config.GoMain}
	if controller, err := workload.Find(containers, wanted); err == nil {
		found.image, found.workload = workload.Repository(controller.Image), controller.Object.Ref()
	}
	return found, nil
}
