package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const tools = `
-- tools/built/linux-amd64 --
program
-- tools/built/linux-amd64.lock --
-- tools/fetched/darwin-arm64/etcd --
-- tools/fetched.lock --
`

// age makes all in a folder older than is kept.
func age(t *testing.T, dir string) {
	fixture.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Now().Add(-keptFor-time.Hour))
	}))
}

// oldCache makes a cache of files that have not been used for long.
func oldCache(t *testing.T, archive string) {
	t.Setenv("TILT_PREPARE_CACHE", fixture.Dir(t, archive))
	age(t, UserCache())
}

func pruned(t *testing.T, needed ...string) (names []string) {
	t.Helper()
	entries, err := PruneCache(needed)
	fixture.Check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func TestOldEntriesGoWholeAndSoDoesTheRestOfAKilledPrune(t *testing.T) {
	oldCache(t, tools+`
-- releases/0123456789ab/v1.0.0/core.yaml --
-- releases/0123456789ab/v1.0.0/core.yaml.sum --
-- `+trashPrefix+`A/linux-amd64 --
`)
	fixture.Equal(t, pruned(t), []string{"releases/0123456789ab/v1.0.0", "tools/built", "tools/fetched"})

	left, _ := fs.Glob(os.DirFS(UserCache()), "*/*")
	fixture.Equal(t, left, []string{"tools/fetched.lock"})
}

func TestWhatIsNeededLockedOrRecentStays(t *testing.T) {
	oldCache(t, tools)
	link := filepath.Join(t.TempDir(), "manager")
	fixture.Check(t, os.Symlink(UserCache("tools/built/linux-amd64"), link))
	fixture.Equal(t, pruned(t, link, UserCache("tools/fetched")), nil)

	for _, lock := range []string{"tools/built/linux-amd64.lock", "tools/fetched.lock"} {
		unlock, _ := files.TryLock(UserCache(lock))
		t.Cleanup(unlock)
	}
	age(t, UserCache())
	fixture.Equal(t, pruned(t), nil)

	// An earlier release leaves only this trace of a use.
	oldCache(t, tools)
	fixture.Write(t, UserCache("tools/built/linux-amd64.lock"), "1")
	fixture.Equal(t, pruned(t), []string{"tools/fetched"})
}

func TestOtherFilesAndWhatLinksLeadToStay(t *testing.T) {
	oldCache(t, `
-- notes.txt --
-- tools/script.sh --
-- tools/own/linux-amd64 --
-- tools/mixed/linux-amd64.lock --
-- tools/mixed/main.go --
-- releases/2020/v1/core.yaml.sum --
-- releases/0123456789ab/v1/core.yaml --
-- modules/0123456789ab --
mine
`)
	outside := fixture.Dir(t, tools)
	age(t, outside)
	fixture.Check(t, os.Symlink(filepath.Join(outside, "tools/built"), UserCache("tools/linked")))
	fixture.Equal(t, pruned(t), nil)

	oldCache(t, "")
	fixture.Check(t, os.Symlink(filepath.Join(outside, "tools"), UserCache("tools")))
	fixture.Equal(t, pruned(t), nil)

	oldCache(t, tools)
	fixture.Check(t, os.Symlink(outside, UserCache("tools/built/linux-amd64.bin")))
	entries, err := ListCache(nil)
	fixture.Check(t, err)
	fixture.Equal(t, entries[0].Bytes, int64(len("program\n")))

	// A link's own time cannot be set, so this entry is removed as if it were old.
	root, err := os.OpenRoot(UserCache())
	fixture.Check(t, err)
	defer root.Close()
	_, err = moveToTrash(root, entries[0])
	fixture.Check(t, err)
	pruned(t)
	fixture.Equal(t, fixture.Read(t, filepath.Join(outside, "tools/built/linux-amd64")), "program\n")
}
