package build

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// recordSources asks the go command for the import graph, and stores the part that Tilt must watch. env is
// added to the command's.
func (b Builder) recordSources(ctx context.Context, env ...string) error {
	list := []string{"list", "-e", "-deps", "-json=ImportPath,Dir,Standard,Module,EmbedPatterns,GoFiles,IgnoredGoFiles"}
	cmd := b.goCommand(slices.Concat(list, b.flags(), []string{"."})...)
	cmd.Env = append(cmd.Env, env...)
	output, err := cmd.Bytes(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	found, complete := compile.Sources{Main: b.Provider.Build.Main}, err == nil
	found.NeedsUpstreamTag = compile.ReadSources(b.Dir, b.Provider).NeedsUpstreamTag
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			ImportPath, Dir                        string
			Standard                               bool
			Module                                 *struct{ Path string }
			EmbedPatterns, GoFiles, IgnoredGoFiles []string
		}
		if err := decoder.Decode(&listed); err != nil {
			return err
		}

		// An import that cannot be resolved has no folder, or no module.
		hasModule := listed.Standard || listed.Module != nil
		complete = complete && listed.Dir != "" && hasModule
		found.HasWebhookServer = found.HasWebhookServer || listed.ImportPath == compile.WebhookPackage

		// Only the user's own modules can change.
		holdsPackage := func(module string) bool { return files.IsWithin(listed.Dir, module) }
		if slices.ContainsFunc(b.Provider.Build.Modules, holdsPackage) {
			found.Packages = append(found.Packages, listed.Dir)
			for _, file := range listed.GoFiles {
				found.Linked = append(found.Linked, linksTo(filepath.Join(listed.Dir, file), b.Provider.Build.Modules)...)
			}
			for _, file := range listed.IgnoredGoFiles {
				found.NeedsUpstreamTag = found.NeedsUpstreamTag || dependsOnUpstreamTag(filepath.Join(listed.Dir, file))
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
		compile.WalkThroughLinks(path, func(link string) { found.Linked = append(found.Linked, userfile.RealPath(link)) }, nil)
	}
	return b.storeSources(found)
}

func (b Builder) storeSources(found compile.Sources) error {
	// A change of this file makes Tilt load again, so equal sources must give equal bytes.
	slices.Sort(found.Linked)
	found.Linked = slices.Compact(found.Linked)
	slices.Sort(found.Packages)
	slices.Sort(found.Embedded)
	return files.WriteJSON(b.Dir.SourcesFile(b.Provider.Name), found, files.Public)
}

// dependsOnUpstreamTag reports whether a file of the user's own has that tag in its build constraint.
func dependsOnUpstreamTag(path string) bool {
	if strings.HasSuffix(path, "_test.go") || isVendored(path) {
		return false
	}
	source, _ := os.ReadFile(path) // The go command has just read it.
	return regexp.MustCompile(`(?m)^//go:build .*\b` + compile.UpstreamTag + `\b`).Match(source)
}

func isVendored(path string) bool { return strings.Contains(path, "/vendor/") }
