package discover

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
)

// usualFolders are where repos keep their templates, the likeliest first.
var usualFolders = []string{"templates", "config/templates", "examples", "example", "samples", "config/samples"}

// searchDepth is how many folders below a usual one are searched.
const searchDepth = 2

// Folders returns where the templates of the provider in a folder are: in the first usual place that has any, there or
// else at its module's root. Its own folder named templates is always among them, so that a new template is noticed.
//
// The search is not recorded, since Tilt would then watch all that is in those places, Go code included.
func Folders(context string) []string {
	own := filepath.Join(context, usualFolders[0])
	found := searchUsual(context)
	if len(found) == 0 {
		if root := repo.ModuleRoot(context); root != "" && root != context {
			found = searchUsual(root)
		}
	}
	return slices.Compact(append([]string{own}, found...))
}

func searchUsual(dir string) []string {
	for _, name := range usualFolders {
		if found := search(filepath.Join(dir, name), searchDepth); len(found) > 0 {
			return found
		}
	}
	return nil
}

// search returns a folder if it has templates, and otherwise those below it that have. A file beside a kustomization
// is only a part of a template, so such a folder is left out.
func search(dir string, depth int) (found []string) {
	entries, _ := os.ReadDir(dir) // One that cannot be read has none.
	isKustomization := func(entry os.DirEntry) bool { return entry.Name() == "kustomization.yaml" }
	if depth < searchDepth && slices.ContainsFunc(entries, isKustomization) {
		return nil
	}

	for _, entry := range entries {
		if _, isTemplate := byName(entry.Name()); isTemplate && !entry.IsDir() {
			return []string{dir}
		}
	}
	for _, entry := range entries {
		if entry.IsDir() && depth > 0 && !repo.IsAside(entry.Name()) {
			found = append(found, search(filepath.Join(dir, entry.Name()), depth-1)...)
		}
	}
	return found
}
