package loop

import (
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// PathsInUse returns the files that the running loops of all folders have read, and their links to programs. A loop
// needs those for as long as it runs, though it may have looked them up only at its start.
func PathsInUse() (paths []string) {
	for _, record := range allRecords() {
		each := Of(record.Dir)
		if _, isRunning := each.Running(); !isRunning {
			continue
		}

		load := each.Load()
		paths = append(paths, load.Files...)
		for _, provider := range load.Providers {
			state := each.Dir.State(provider.Name)
			for _, entry := range files.ListOrEmpty(state) {
				paths = append(paths, filepath.Join(state, entry.Name()))
			}
		}
	}
	return paths
}
