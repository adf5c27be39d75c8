package cache

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// entry is a result, with what it was made from and the files it wrote.
type entry[T any] struct {
	Program string `json:"program"`
	// Key is the digest of the settings that apply.
	Key      string  `json:"key"`
	Inputs   []Input `json:"inputs"`
	Volatile string  `json:"volatile,omitempty"`
	// Outputs maps each written file to its digest.
	Outputs map[string]string `json:"outputs"`
	Result  T                 `json:"result"`
	// Reason says why the work was done.
	Reason string `json:"reason"`
}

// load returns the entry at path, and why it cannot be used if it cannot. The entry is empty unless it is whole
// and was written by this very program.
func load[T any](path string) (stored entry[T], problem string) {
	data, err := os.ReadFile(path)
	if err != nil {
		return stored, "it had not been prepared before"
	}

	sum, body, _ := bytes.Cut(data, []byte("\n"))
	if string(sum) != digest.Bytes(body) || json.Unmarshal(body, &stored) != nil {
		return entry[T]{}, "its cache entry was damaged"
	}
	if stored.Program != ownIdentity() {
		return entry[T]{}, "tilt-prepare itself changed"
	}
	return stored, ""
}

// stale says why the entry is not the result that the work would give now, or returns "".
func (e entry[T]) stale(key string, lookup Lookup) string {
	if e.Key != key {
		return "its settings changed"
	}
	if change := FirstChange(e.Inputs, lookup); change != "" {
		return change
	}
	for _, path := range slices.Sorted(maps.Keys(e.Outputs)) {
		if sum, err := digest.File(path); err != nil || sum != e.Outputs[path] {
			return path + " was changed or removed"
		}
	}
	return e.Volatile
}

// write stores the entry. It must follow the outputs, so that a kill in between leaves an entry that is stale.
func (e entry[T]) write(path string) error {
	e.Program = ownIdentity()
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return files.Write(path, append([]byte(digest.Bytes(body)+"\n"), body...), files.Private)
}

// ownIdentity identifies the running code. A version number is not enough, since all builds from a working tree share one.
var ownIdentity = sync.OnceValue(func() string {
	path, _ := os.Executable() // Without it, the digest is empty.
	identity, err := digest.Executable(path)
	if err != nil {
		return rand.Text()
	}
	return identity
})
