package build

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// copyEdited copies files before a generator runs over them. It returns the copies by the files' paths.
func (b Builder) copyEdited(paths []string) (map[string]string, error) {
	copies := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue // It has just been removed.
		}

		// The suffix keeps tools that walk the repo from taking the copy for code.
		copies[path] = b.Dir.Join("overwritten", filepath.Base(path)+"."+digest.Of(path, data)[:8]+".orig")
		if err := files.Write(copies[path], data, files.Private); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// reportOverwritten names the copies of the files that have changed since, and removes the others.
func (b Builder) reportOverwritten(copies map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(copies)) {
		now, _ := digest.File(path) // A file that has gone differs from its copy.
		if kept, _ := digest.File(copies[path]); kept == now {
			_ = os.Remove(copies[path]) // A needless copy does no harm.
			continue
		}
		fmt.Fprintf(b.Log, "%s was written again. In case you had edited it, what it held is kept as %s.\n", path, copies[path])
	}
}
