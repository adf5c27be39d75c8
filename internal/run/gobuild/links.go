package gobuild

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// linksTo returns each symbolic link on the way from a module's folder to a file, and what it leads to. Tilt follows no
// link: it reports an edit at the target, and a changed link at its own name.
func linksTo(file string, modules []string) (paths []string) {
	for path := file; !slices.Contains(modules, path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err == nil {
			paths = append(paths, path, userfile.RealPath(path))
		}
	}
	return paths
}

// walkThroughLinks visits the symbolic links and the files at or below a path, but none that is hidden. Either visitor
// may be nil. What cannot be read is left out.
func walkThroughLinks(root string, visitLink, visitFile func(path string)) {
	seen := map[string]bool{}
	var walk func(path string, mode fs.FileMode)
	walk = func(path string, mode fs.FileMode) {
		if mode&fs.ModeSymlink != 0 {
			target, err := os.Stat(path)
			if err != nil {
				return
			}
			if mode = target.Mode(); visitLink != nil {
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
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				walk(filepath.Join(path, entry.Name()), entry.Type())
			}
		}
	}
	if info, err := os.Lstat(root); err == nil {
		walk(root, info.Mode())
	}
}
