package gobuild

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// recordSources asks the go command for the import graph, and stores the part that Tilt must watch.
func (b Builder) recordSources(ctx context.Context) error {
	list := []string{"list", "-e", "-deps", "-json=ImportPath,Dir,Standard,Module,EmbedPatterns,GoFiles"}
	output, err := b.goCommand(slices.Concat(list, compile.Flags(b.Provider), []string{"."})...).Bytes(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	found, complete := compile.Sources{Main: b.Provider.Build.Main}, err == nil
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			ImportPath, Dir        string
			Standard               bool
			Module                 *struct{ Path string }
			EmbedPatterns, GoFiles []string
		}
		if err := decoder.Decode(&listed); err != nil {
			return err
		}
		complete = complete && listed.Dir != "" && (listed.Standard || listed.Module != nil)
		found.HasWebhookServer = found.HasWebhookServer || listed.ImportPath == compile.WebhookPackage
		holdsPackage := func(module string) bool { return files.IsWithin(listed.Dir, module) }
		if slices.ContainsFunc(b.Provider.Build.Modules, holdsPackage) {
			found.Packages = append(found.Packages, listed.Dir)
			for _, file := range listed.GoFiles {
				found.Linked = append(found.Linked, linksTo(filepath.Join(listed.Dir, file), b.Provider.Build.Modules)...)
			}
			for _, pattern := range listed.EmbedPatterns {
				found.Embedded = append(found.Embedded, filepath.Join(listed.Dir, strings.TrimPrefix(pattern, "all:")))
			}
		}
	}
	if !complete {
		found.Packages = nil
	}
	for _, path := range compile.ListedPaths(b.Provider.Build) {
		walkThroughLinks(path, func(link string) { found.Linked = append(found.Linked, userfile.RealPath(link)) }, nil)
	}
	slices.Sort(found.Linked)
	found.Linked = slices.Compact(found.Linked)
	slices.Sort(found.Packages)
	slices.Sort(found.Embedded)
	return files.WriteJSON(b.Dir.SourcesFile(b.Provider.Name), found, files.Public)
}
