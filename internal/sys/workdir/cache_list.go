package workdir

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// CacheEntry is one tool, one version of a release, or the note of where one Go module is.
type CacheEntry struct {
	// Name is its path in the cache.
	Name     string    `json:"name"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
	// InUse is set if an embedded cluster or a running loop needs it.
	InUse bool `json:"in_use"`

	// modified is the time of the entry itself, which taking its locks does not change.
	modified time.Time
}

// digestPattern matches the name that a release's source and a module have in the cache.
var digestPattern = strings.Repeat("[0-9a-f]", 12)

// kinds has the places of the entries, and the test of whether what is there is ours.
var kinds = []struct {
	pattern string
	isOurs  func(cache fs.FS, name string) bool
}{
	{"modules/" + digestPattern, isNote},
	{"releases/" + digestPattern + "/[^.]*", isRelease},
	{"tools/[^.]*", isTool},
}

func isNote(cache fs.FS, name string) bool {
	dir, _ := fs.ReadFile(cache, name) // What cannot be read is not ours.
	return filepath.IsAbs(string(dir)) && strings.Contains(string(dir), "@v") && !strings.Contains(string(dir), "\n")
}

// isRelease reports whether a folder holds only downloads, each with its checksum.
func isRelease(cache fs.FS, name string) bool {
	children, _ := fs.ReadDir(cache, name) // What cannot be read is not ours.
	return len(children) > 0 && !slices.ContainsFunc(children, func(child fs.DirEntry) bool {
		_, err := fs.Stat(cache, path.Join(name, strings.TrimSuffix(child.Name(), ".sum")+".sum"))
		return err != nil && !files.IsAbandoned(child.Name())
	})
}

// platformFile matches what a tool's folder holds: its program for a platform, and what was needed to make that.
var platformFile = regexp.MustCompile(`^(linux|darwin)-\w+(\.(lock|module|bin|part))?$`)

func isTool(cache fs.FS, name string) bool {
	children, _ := fs.ReadDir(cache, name) // What cannot be read is not ours.
	isForeign := func(child fs.DirEntry) bool { return !platformFile.MatchString(child.Name()) }
	return len(children) > 0 && !slices.ContainsFunc(children, isForeign) && len(locksOf(cache, name)) > 0
}

// locksOf returns an entry's locks. A build has one in its folder, and a downloaded program has one beside it.
func locksOf(cache fs.FS, name string) []string {
	inside, _ := fs.Glob(cache, name+"/*.lock") // Only a malformed pattern fails.
	return slices.DeleteFunc(append(inside, name+".lock"), func(lock string) bool {
		info, err := fs.Lstat(cache, lock)
		return err != nil || !info.Mode().IsRegular()
	})
}

// ListCache returns the cache's entries. One is in use if it is, or holds, one of the needed paths.
func ListCache(needed []string) ([]CacheEntry, error) {
	entries := []CacheEntry{}
	root, err := os.OpenRoot(UserCache())
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	} else if err != nil {
		return nil, err
	}
	defer root.Close()

	var realPaths []string
	for _, each := range needed {
		realPaths = append(realPaths, realPath(each))
	}

	for _, kind := range kinds {
		names, _ := fs.Glob(root.FS(), kind.pattern) // Only a wrong pattern is an error.
		for _, name := range names {
			info, err := root.Lstat(name)
			if err != nil {
				continue
			}
			isPlain := info.IsDir() || info.Mode().IsRegular()
			if !isPlain || !kind.isOurs(root.FS(), name) {
				continue
			}

			entry, place := CacheEntry{Name: name, modified: info.ModTime()}, realPath(UserCache(name))
			entry.Bytes, entry.LastUsed = measure(root.FS(), name)
			entry.InUse = slices.ContainsFunc(realPaths, func(each string) bool { return strings.HasPrefix(each+"/", place+"/") })
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// realPath returns a path without links, or "" if nothing is there.
func realPath(path string) string {
	path, _ = filepath.EvalSymlinks(path) // A path that is missing resolves to "".
	return path
}

// measure returns an entry's size, and the newest time of anything in it. Earlier releases do not touch a tool's
// folder when they use it, but they write to its lock.
func measure(cache fs.FS, name string) (bytes int64, newest time.Time) {
	_ = fs.WalkDir(cache, name, func(path string, _ fs.DirEntry, _ error) error {
		info, err := fs.Lstat(cache, path)
		if err != nil {
			return nil // A build may just have removed it.
		}

		if info.Mode().IsRegular() {
			bytes += info.Size()
		}
		if info.ModTime().After(newest) {
			newest = info.ModTime()
		}
		return nil
	})
	return bytes, newest
}
