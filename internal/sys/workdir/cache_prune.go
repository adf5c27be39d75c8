package workdir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// keptFor is how long an entry stays after its last use.
const keptFor = 30 * 24 * time.Hour

// trashPrefix starts the name of an entry that is being removed.
const trashPrefix = ".tilt-prepare-pruned-"

// PruneCache removes the entries that are not in use and have not been used for a month, and returns them. It goes on
// after a failure.
func PruneCache(needed []string) ([]CacheEntry, error) {
	removed := []CacheEntry{}
	root, err := os.OpenRoot(UserCache())
	if errors.Is(err, fs.ErrNotExist) {
		return removed, nil
	} else if err != nil {
		return removed, err
	}
	defer root.Close()

	entries, err := ListCache(needed)
	failures := []error{err}
	for _, entry := range entries {
		if entry.InUse || time.Since(entry.LastUsed) < keptFor {
			continue
		}
		isGone, err := moveToTrash(root, entry)
		failures = append(failures, err)
		if isGone {
			removed = append(removed, entry)
		}
	}

	// This also finds what a prune that was killed has left.
	trash, _ := fs.Glob(root.FS(), trashPrefix+"*")
	for _, name := range trash {
		failures = append(failures, root.RemoveAll(name))
	}
	return removed, errors.Join(failures...)
}

// moveToTrash takes an entry from its place in one step, so that no half of it stays there. It leaves one that is
// locked, or has been used since it was listed.
func moveToTrash(root *os.Root, entry CacheEntry) (isGone bool, err error) {
	for _, lock := range locksOf(root.FS(), entry.Name) {
		unlock, isFree := files.TryLock(UserCache(lock))
		if !isFree {
			return false, nil
		}
		defer unlock()
	}
	if info, _ := root.Lstat(entry.Name); info == nil || !info.ModTime().Equal(entry.modified) {
		return false, nil
	}

	if err := root.Rename(entry.Name, trashPrefix+rand.Text()); err != nil {
		return false, err
	}
	if source := path.Dir(entry.Name); path.Dir(source) == "releases" {
		_ = root.Remove(source) // It goes only with its last version.
	}
	return true, nil
}
