package release

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func TestLookingUpAReleaseOrAModuleIsAUse(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	age := func() {
		fixture.Check(t, filepath.WalkDir(workdir.UserCache(), func(path string, _ fs.DirEntry, _ error) error {
			return os.Chtimes(path, time.Time{}, time.Now().AddDate(-1, 0, 0))
		}))
	}
	pruned := func() []workdir.CacheEntry {
		entries, err := workdir.PruneCache(nil)
		fixture.Check(t, err)
		return entries
	}

	const query = "example.com/a@v1.0.0"
	module := filepath.Join(t.TempDir(), query)
	fixture.Write(t, filepath.Join(module, "go.mod"), "")
	fixture.Check(t, NoteModule(query, module))
	file := ClusterAPI(&settings.Settings{}).Locate("v1.0.0", "core.yaml")
	fixture.Write(t, file.Path, "")
	fixture.Write(t, file.Path+".sum", "")

	age()
	ModuleDir(query)
	Cached(file)
	fixture.Equal(t, len(pruned()), 0)

	age()
	fixture.Equal(t, len(pruned()), 2)
}
