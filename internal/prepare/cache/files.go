package cache

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// Kind is a kind of work or of output. It is a part of the names of its files.
type Kind string

// The kinds of work and of output.
const (
	// Provider is a provider's own manifests, and Additional is its additional resources.
	Provider   Kind = "provider"
	Additional Kind = "additional"
	// Templates is the search of a provider's template folders, and Flavor is a template that the settings give a path.
	Templates Kind = "templates"
	Flavor    Kind = "template"
	// Kustomization and Observability are the two kinds of addon.
	Kustomization Kind = "kustomization"
	Observability Kind = "observability"
)

// ID identifies a piece of work, or a file of manifests that one writes.
type ID struct {
	Name string
	Kind Kind
}

// YAML returns the path of the file of manifests.
func (id ID) YAML(dir workdir.Dir) string { return dir.YAML(id.Name, string(id.Kind)) }

func (id ID) entryPath(dir workdir.Dir) string { return dir.Join("cache", id.Name+"."+string(id.Kind)) }

// failurePath returns the path of the entry for the work's last failure. The last success has an entry of its own, which
// holds again when an edit is undone.
func (id ID) failurePath(dir workdir.Dir) string { return id.entryPath(dir) + failedSuffix }

const failedSuffix = ".failed"

// Prune deletes the entries and manifests of all but the given work. That bounds the cache, and they may hold secrets.
// It leaves other files alone, such as the temporary file of a command that is writing.
func Prune(dir workdir.Dir, wanted []ID) {
	keep := map[string]bool{}
	for _, id := range wanted {
		keep[id.YAML(dir)], keep[id.entryPath(dir)], keep[id.failurePath(dir)] = true, true, true
	}

	for _, folder := range []string{"cache", "yaml"} {
		for _, file := range files.ListOrEmpty(dir.Join(folder)) {
			path := dir.Join(folder, file.Name())
			isUnwanted := !keep[path] && isEntryOrOutput(file.Name())
			if isUnwanted || files.IsAbandoned(file.Name()) {
				_ = os.Remove(path) // The next run tries again.
			}
		}
	}
}

// isEntryOrOutput reports whether a file's name is one that an ID gives.
func isEntryOrOutput(name string) bool {
	stem := strings.TrimSuffix(strings.TrimSuffix(name, ".yaml"), failedSuffix)
	kind := Kind(strings.TrimPrefix(filepath.Ext(stem), "."))
	return slices.Contains([]Kind{Provider, Additional, Templates, Flavor, Kustomization, Observability}, kind)
}
