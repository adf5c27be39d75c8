package files

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// awaitSteps changes a file after each look that finds the content before, until it holds "last".
func awaitSteps(t *testing.T, resync time.Duration, steps func(path string) map[string]func() error) {
	usual := resyncEvery
	resyncEvery = resync
	t.Cleanup(func() { resyncEvery = usual })

	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	next := steps(path)
	fixture.Check(t, Await(t.Context(), folder, func() bool {
		content, _ := os.ReadFile(path)
		if step, found := next[string(content)]; found {
			delete(next, string(content))
			fixture.Check(t, step())
		}
		return string(content) == "last"
	}))
}

func TestAwaitHearsOfEachChange(t *testing.T) {
	awaitSteps(t, time.Hour, func(path string) map[string]func() error {
		return map[string]func() error{
			"":      func() error { return Write(path, []byte("first"), Public) },
			"first": func() error { return Write(path, []byte("last"), Public) },
		}
	})
}

func TestAwaitGoesOnInAFolderThatWasMadeAgain(t *testing.T) {
	awaitSteps(t, 10*time.Millisecond, func(path string) map[string]func() error {
		return map[string]func() error{"": func() error {
			time.AfterFunc(50*time.Millisecond, func() { fixture.Check(t, Write(path, []byte("last"), Public)) })
			return os.RemoveAll(filepath.Dir(path))
		}}
	})
}
