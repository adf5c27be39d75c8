package gobuild

import (
	"bytes"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// overlayFlags writes the builder's overlay, and returns the flag that gives it to `go build`, if there is any.
func (b Builder) overlayFlags() ([]string, error) {
	if b.Overlay == nil {
		return nil, nil
	}
	replacements, err := b.Overlay(compile.ReadSources(b.Dir, b.Provider))
	if err != nil || len(replacements) == 0 {
		return nil, err
	}

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, data := range replacements {
		// The comment makes a compile error name the user's file. A byte order mark is allowed only at the start.
		data = fmt.Appendf(nil, "//line %s:1:1\n%s", path, bytes.TrimPrefix(data, []byte("\uFEFF")))
		overlay.Replace[path] = b.Dir.State(b.Provider.Name, "overlay", digest.Of(path)+".txt")
		if err := files.Write(overlay.Replace[path], data, files.Public); err != nil {
			return nil, err
		}
	}

	path := b.Dir.State(b.Provider.Name, "overlay", "overlay.json")
	return []string{"-overlay=" + path}, files.WriteJSON(path, overlay, files.Public)
}
