package gobuild

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// copyEdited copies the outputs that are no longer as their generator left them, before it runs over them. It returns
// the copies by the outputs' paths.
func (b Builder) copyEdited(outputs map[string]string) (map[string]string, error) {
	copies := map[string]string{}
	for path, left := range outputs {
		data, err := os.ReadFile(path)
		if err != nil || digest.Bytes(data) == left {
			continue
		}

		// The suffix keeps tools that walk the repo from taking the copy for code.
		copies[path] = b.Dir.Join("overwritten", filepath.Base(path)+"."+digest.Of(path, data)[:8]+".orig")
		if err := files.Write(copies[path], data, files.Private); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// reportOverwritten names the copies of the outputs that have changed since, and removes the others.
func (b Builder) reportOverwritten(copies map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(copies)) {
		now, _ := digest.File(path) // A file that has gone differs from its copy.
		if kept, _ := digest.File(copies[path]); kept == now {
			_ = os.Remove(copies[path]) // A needless copy does no harm.
			continue
		}
		fmt.Fprintf(b.Log, "%s had been edited, and was written again. The edited file is kept as %s.\n", path, copies[path])
	}
}
