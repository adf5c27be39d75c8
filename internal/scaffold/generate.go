package scaffold

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// generateOffer returns commented settings that run the Makefile's usual generators for each provider that has API
// types or markers.
func generateOffer(dir string, entries []provider.Entry) (lines []string) {
	for _, entry := range entries {
		folder := definitionOf(dir, entry).Context
		command := makeCommand(folder, dir)
		if command == nil || entry.Config.Generate != nil {
			continue
		}
		if paths := apiFolders(folder); len(paths) > 0 {
			lines = append(lines, "#   "+entry.Name+":",
				fmt.Sprintf("#     generate: {command: %s, paths: %s}", quote(command), quote(paths)))
		}
	}
	return lines
}

// makeCommand returns the call that generates code and manifests, by the provider's own Makefile or else the repo's.
// It is nil if neither has the usual targets.
func makeCommand(folder, repoDir string) []string {
	if targets := generatingTargets(folder); len(targets) > 0 {
		return append([]string{"make"}, targets...)
	}
	root, _ := filepath.Rel(folder, repoDir) // Both paths are absolute.
	if targets := generatingTargets(repoDir); len(targets) > 0 {
		return append([]string{"make", "-C", root}, targets...)
	}
	return nil
}

// generatingTargets returns the usual targets that a folder's Makefile has, except those which an earlier one calls.
func generatingTargets(folder string) []string {
	makefile, _ := os.ReadFile(filepath.Join(folder, "Makefile")) // A folder with none has no targets.
	return repo.MakeTargetsAmong(makefile, "generate", "manifests", "generate-manifests")
}

// apiFolders returns the folders of a provider's API types, from its own. Markers count wherever they are, so a
// provider that has only those gets the folder in which its types would be.
func apiFolders(folder string) []string {
	found, _ := fs.Glob(os.DirFS(folder), "api*") // Only a malformed pattern fails.
	hasMarkers, isKind := false, regexp.MustCompile(`(?m)^\s*//\s*\+kubebuilder:object:root`)
	compile.WalkRepo(folder, func(path string) {
		inside, _ := filepath.Rel(folder, path) // Both paths are absolute.
		top, _, _ := strings.Cut(inside, "/")
		if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || top == "test" || top == "hack" {
			return
		}
		source, _ := files.Read(path, userfile.MaxManifest) // The compiler reports a file that cannot be read.
		hasMarkers = hasMarkers || compile.HasMarkers(source)

		// A later version of the API goes beside the present one.
		types := regexp.MustCompile(`/v\d\w*$`).ReplaceAllString(filepath.Dir(inside), "")
		if types == "." {
			types = inside
		}
		isCovered := slices.ContainsFunc(found, func(other string) bool { return files.IsWithin(types, other) })
		if !isCovered && isKind.Match(source) {
			found = append(found, types)
		}
	})

	if len(found) == 0 && hasMarkers {
		return []string{"api"}
	}
	return found
}
