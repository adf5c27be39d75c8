package redact

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// maxRemembered bounds the fingerprints that are kept besides those of the process that writes them.
const maxRemembered = 500

// minPublished keeps a word that was once in a Secret, such as "admin", from garbling all later output.
const minPublished = 8

// fingerprint recognises a secret in a text, and does not hold it.
type fingerprint struct {
	Length int `json:"length"`
	// Sum is that of its bytes. It rules out most places in a text at little cost.
	Sum    int    `json:"sum"`
	Digest string `json:"digest"`
}

func fingerprintOf(form string) fingerprint {
	sum := 0
	for _, b := range []byte(form) {
		sum += int(b)
	}
	return fingerprint{len(form), sum, digest.Bytes([]byte(form))}
}

// shared is a file of fingerprints, and what was last read from it.
type shared struct {
	path, lock string
	read       os.FileInfo
	// others are the fingerprints of secrets that this process does not know.
	others []fingerprint
}

// Follow also masks the secrets that any process has published in a file, or will. A running controller may print a
// credential that has since been replaced, or one that is newer than the process which carries its log.
func (s *Secrets) Follow(path, lock string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared = shared{path: path, lock: lock}
}

// Publish adds the fingerprints of the secrets to the file that is followed, if there is one. A failure stops no work,
// and leaves each process with the secrets that it knows itself.
func (s *Secrets) Publish(ctx context.Context) {
	s.mu.Lock()
	path, lock := s.shared.path, s.shared.lock
	var own []fingerprint
	for _, form := range slices.Sorted(maps.Keys(s.forms)) {
		if len(form) >= minPublished {
			own = append(own, fingerprintOf(form))
		}
	}
	s.mu.Unlock()

	if _, isComplete := readOthers(path, own); isComplete || path == "" {
		return
	}
	unlock, err := files.Lock(ctx, lock, "another run that notes its secrets")
	if err != nil {
		return
	}
	defer unlock()

	others, _ := readOthers(path, own)
	_ = files.WriteJSON(path, append(others[max(0, len(others)-maxRemembered):], own...), files.Private)
}

// readOthers returns the fingerprints in a file other than some, the oldest first, and whether it has all of those.
func readOthers(path string, own []fingerprint) (others []fingerprint, isComplete bool) {
	files.ReadJSON(path, &others)
	stored := len(others)
	others = slices.DeleteFunc(others, func(each fingerprint) bool { return slices.Contains(own, each) })
	return others, stored-len(others) >= len(own)
}

// learnFrom adds the published secrets that a text holds. The caller holds the mutex.
func (s *Secrets) learnFrom(text string) {
	if now, err := os.Stat(s.shared.path); err == nil && !isUnchanged(s.shared.read, now) {
		var own []fingerprint
		for form := range s.forms {
			own = append(own, fingerprintOf(form))
		}
		s.shared.others, _ = readOthers(s.shared.path, own)
		s.shared.read = now
	}

	s.shared.others = slices.DeleteFunc(s.shared.others, func(each fingerprint) bool {
		form := each.findIn(text)
		if form != "" {
			s.store(form)
		}
		return form != ""
	})
}

func isUnchanged(was, now os.FileInfo) bool {
	return was != nil && os.SameFile(was, now) && was.Size() == now.Size() && was.ModTime().Equal(now.ModTime())
}

// findIn returns the secret if a text holds it, and otherwise "".
func (f fingerprint) findIn(text string) string {
	if f.Length < minPublished || f.Length > len(text) {
		return ""
	}

	sum := 0
	for i := range len(text) {
		sum += int(text[i])
		if start := i + 1 - f.Length; start >= 0 {
			if sum == f.Sum && digest.Bytes([]byte(text[start:i+1])) == f.Digest {
				return text[start : i+1]
			}
			sum -= int(text[start])
		}
	}
	return ""
}
