package files

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAwaitHearsOfAFileAlsoInAFolderThatWasMadeAgain(t *testing.T) {
	pause := watchedPause
	watchedPause = time.Hour
	t.Cleanup(func() { watchedPause = pause })

	folder := filepath.Join(t.TempDir(), "folder")
	path := filepath.Join(folder, "file")
	steps := []struct {
		seen string
		next func() error
	}{
		{"", func() error { return Write(path, []byte("first"), Public) }},
		{"first", func() error { return Write(path, []byte("second"), Public) }},
		{"second", func() error { return os.RemoveAll(folder) }},
		{"", func() error { return Write(path, []byte("third"), Public) }},
		{"third", func() error { return Write(path, []byte("fourth"), Public) }},
	}

	// Each change comes after a look, so only an event can bring the next look.
	Await(t.Context(), folder, func() bool {
		content, _ := os.ReadFile(path)
		if len(steps) > 0 && string(content) == steps[0].seen {
			fixture.Check(t, steps[0].next())
			steps = steps[1:]
		}
		return string(content) == "fourth"
	})
}
