package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// SourcesDigest returns a digest of the files that go into a provider's binary. A build passes the time at which it
// began to read them, as digest.Files says.
func SourcesDigest(dir workdir.Dir, p *plan.Provider, began time.Time) string {
	return digest.Files(sourceFiles(p.Build, ReadSources(dir, p)), began)
}

// sourceFiles lists the files that Tilt watches for a build.
func sourceFiles(build *plan.Build, known Sources) []string {
	paths := []string{build.Workspace, known.SharedGoMod}
	addIf := func(wanted func(path string) bool) func(string) {
		return func(path string) {
			if wanted(path) && !strings.HasSuffix(path, "_test.go") && !strings.HasSuffix(path, "~") {
				paths = append(paths, path)
			}
		}
	}
	addCode := addIf(func(path string) bool {
		return slices.Contains([]string{".go", ".c", ".h", ".s"}, filepath.Ext(path)) && filepath.Base(path)[0] != '.'
	})

	// While the imports are unknown, any file of the modules may count.
	for _, module := range build.Modules {
		for _, name := range ModuleFiles {
			paths = append(paths, filepath.Join(module, name))
		}
		if len(known.Packages) == 0 {
			WalkThroughLinks(module, nil, addIf(func(path string) bool { return filepath.Ext(path) == ".go" }))
		}
	}
	for _, folder := range known.Packages {
		for _, entry := range files.ListOrEmpty(folder) {
			addCode(filepath.Join(folder, entry.Name()))
		}
	}

	for _, pattern := range known.Embedded {
		matches, _ := filepath.Glob(pattern) // A malformed pattern matches nothing.
		for _, match := range matches {
			WalkThroughLinks(match, nil, func(path string) { paths = append(paths, path) })
		}
	}
	for _, path := range ListedPaths(build) {
		WalkThroughLinks(path, nil, addIf(func(path string) bool { return filepath.Ext(path) != ".md" }))
	}
	return paths
}

// ModuleFiles are the files at a module's root that say which versions go into a build.
var ModuleFiles = []string{"go.mod", "go.sum", "go.work", "vendor/modules.txt"}

// WalkThroughLinks visits the symbolic links and the files at or below a path, but none that is hidden. Either visitor
// may be nil. What cannot be read is left out.
func WalkThroughLinks(root string, visitLink, visitFile func(path string)) {
	seen := map[string]bool{}
	var walk func(path string, mode fs.FileMode)
	walk = func(path string, mode fs.FileMode) {
		if mode&fs.ModeSymlink != 0 {
			target, err := os.Stat(path)
			if err != nil {
				return
			}
			mode = target.Mode()
			if visitLink != nil {
				visitLink(path)
			}
		}
		if mode.IsRegular() && visitFile != nil {
			visitFile(path)
		}
		if !mode.IsDir() || seen[userfile.RealPath(path)] {
			return
		}
		seen[userfile.RealPath(path)] = true
		for _, entry := range files.ListOrEmpty(path) {
			if !strings.HasPrefix(entry.Name(), ".") {
				walk(filepath.Join(path, entry.Name()), entry.Type())
			}
		}
	}
	if info, err := os.Lstat(root); err == nil {
		walk(root, info.Mode())
	}
}
