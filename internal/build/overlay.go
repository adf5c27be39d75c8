package build

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// overlayAndCoverFlags writes the builder's overlay, if it has any, and returns the flags of `go build` for that and for
// coverage.
func (b Builder) overlayAndCoverFlags(ctx context.Context) ([]string, error) {
	if b.Overlay == nil {
		return b.coverFlags(ctx, nil)
	}
	replacements, err := b.Overlay(compile.ReadSources(b.Dir, b.Provider))
	if err != nil {
		return nil, err
	}
	flags, err := b.coverFlags(ctx, replacements)
	if err != nil || len(replacements) == 0 {
		return flags, err
	}

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, data := range replacements {
		data = withOwnPositions(path, data)
		if len(flags) > 0 {
			// Go's cache knows nothing of -toolexec, and must not serve what was compiled without this one.
			data = fmt.Appendf(data, "\n// Instrumented through toolexec %s.\n", digest.Bytes(toolexecSource))
		}
		overlay.Replace[path] = b.Dir.State(b.Provider.Name, "overlay", digest.Of(path)+".txt")
		if err := files.Write(overlay.Replace[path], data, files.Public); err != nil {
			return nil, err
		}
	}

	path := b.Dir.State(b.Provider.Name, "overlay", "overlay.json")
	return append(flags, "-overlay="+path), files.WriteJSON(path, overlay, files.Public)
}

// withOwnPositions returns Go source whose compile errors and debug data name the user's file, wherever it is stored.
func withOwnPositions(path string, source []byte) []byte {
	// A byte order mark is allowed only at the start.
	return fmt.Appendf(nil, "//line %s:1:1\n%s", path, bytes.TrimPrefix(source, []byte("\uFEFF")))
}
