package build

import (
	"os"
	"path/filepath"
	"slices"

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
