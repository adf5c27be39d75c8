package redact

import (
	"context"
	"os"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// SharedFile is a file through which processes mask each other's secrets. It holds fingerprints, and no values.
type SharedFile struct {
	Path, Lock string
	// Remembered bounds the fingerprints that are kept besides those of the process that writes them.
	Remembered int
}

// followedFile is what was last read from a shared file.
type followedFile struct {
	path         string
	read         os.FileInfo
	fingerprints []fingerprint
}

// refresh reads the file if it has changed, and reports whether it has. One that was deleted keeps what it had.
func (f *followedFile) refresh() bool {
	now, err := os.Stat(f.path)
	if err != nil {
		return false
	}
	if f.read != nil && os.SameFile(f.read, now) && f.read.Size() == now.Size() && f.read.ModTime().Equal(now.ModTime()) {
		return false
	}

	f.read, f.fingerprints = now, nil
	files.ReadJSON(f.path, &f.fingerprints)
	return true
}

// Follow also masks the secrets that any process has published in a file, or will. A running controller may print a
// credential that has since been replaced, or one that is newer than the process which carries its log.
func (s *Secrets) Follow(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.followed, func(file *followedFile) bool { return file.path == path }) {
		s.followed = append(s.followed, &followedFile{path: path})
	}
}

// Share follows a file, and makes it the one that Publish writes.
func (s *Secrets) Share(file SharedFile) {
	s.Follow(file.Path)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared = file
}

// Publish adds the fingerprints of the long secrets to the shared file, if there is one. A failure stops no work, and
// leaves each process with the secrets that it knows itself.
func (s *Secrets) Publish(ctx context.Context) {
	s.mu.Lock()
	file, own := s.shared, slices.Clone(s.long)
	s.mu.Unlock()

	if _, isComplete := readOthers(file.Path, own); isComplete || file.Path == "" {
		return
	}
	unlock, err := files.Lock(ctx, file.Lock, "another run that notes its secrets")
	if err != nil {
		return
	}
	defer unlock()

	others, _ := readOthers(file.Path, own)
	_ = files.WriteJSON(file.Path, append(others[max(0, len(others)-file.Remembered):], own...), files.Private)
}

// readOthers returns the fingerprints in a file other than some, the oldest first, and whether it has all of those.
func readOthers(path string, own []fingerprint) (others []fingerprint, isComplete bool) {
	isOwn := map[fingerprint]bool{}
	for _, each := range own {
		isOwn[each] = true
	}

	files.ReadJSON(path, &others)
	stored := len(others)
	others = slices.DeleteFunc(others, func(each fingerprint) bool { return isOwn[each] })
	return others, stored-len(others) >= len(own)
}
