package compile

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// markerPrefix starts the comments from which controller-gen makes roles, webhook configurations and CRDs.
const markerPrefix = "+kubebuilder:"

// Inputs returns the digests of a generator's inputs, by path. Those are the files in its paths, and the markers of other
// Go files. Every save asks, so markers are only sought in the imported packages and in the files that are known.
func (g Generator) Inputs(known map[string]string) map[string]string {
	return g.inputsAmong(slices.Collect(maps.Keys(known)))
}

// inputsAmong is Inputs for a list of files.
func (g Generator) inputsAmong(candidates []string) map[string]string {
	digests := map[string]string{}
	for _, path := range g.listed() {
		if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".md") {
			continue
		}
		if data, err := files.Read(path, userfile.MaxManifest); err == nil && !isGenerated(data) {
			digests[path] = digest.Bytes(data)
		}
	}

	for _, folder := range ReadSources(g.Dir, g.Owner).Packages {
		if g.owns(folder) {
			for _, entry := range files.ListOrEmpty(folder) {
				candidates = append(candidates, filepath.Join(folder, entry.Name()))
			}
		}
	}
	slices.Sort(candidates)
	for _, path := range slices.Compact(candidates) {
		if !isCode(path) || g.lists(path) || !g.owns(path) {
			continue
		}
		data, _ := files.Read(path, userfile.MaxManifest) // The compiler reports a file that cannot be read.
		if found := markers(data); found != nil && !isGenerated(data) {
			digests[path] = digest.Of(found)
		}
	}
	return digests
}

// listed returns the files in the generator's paths.
func (g Generator) listed() (paths []string) {
	for _, root := range g.Owner.Build.Generate.Paths {
		WalkThroughLinks(root, nil, func(path string) { paths = append(paths, path) })
	}
	return paths
}

// lists reports whether a file is in the generator's paths.
func (g Generator) lists(path string) bool { return isWithinAny(path, g.Owner.Build.Generate.Paths) }

// roots returns the provider's folder, and the module that holds its main package.
func (g Generator) roots() []string {
	roots := []string{g.Owner.Context}
	for _, module := range g.Owner.Build.Modules {
		if files.IsWithin(g.Owner.Build.Main, module) {
			roots = append(roots, module)
		}
	}
	return roots
}

// owns reports whether the markers at a path are for this generator.
func (g Generator) owns(path string) bool {
	hasOwnGenerator := func(other plan.Provider) bool {
		isBeside := !files.IsWithin(g.Owner.Context, other.Context)
		return isBeside && other.Build != nil && other.Build.Generate != nil && files.IsWithin(path, other.Context)
	}
	isVendored := strings.Contains(strings.TrimPrefix(path, g.Owner.Context)+"/", "/vendor/")
	isOwn := files.IsWithin(path, g.Owner.Context) || !slices.ContainsFunc(g.Others, hasOwnGenerator)
	return isWithinAny(path, g.roots()) && !isVendored && isOwn
}

func isWithinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return files.IsWithin(path, folder) })
}

// isCode reports whether a path names a Go file that is neither a test nor hidden.
func isCode(path string) bool {
	return filepath.Ext(path) == ".go" && !strings.HasSuffix(path, "_test.go") && filepath.Base(path)[0] != '.'
}

// HasMarkers reports whether Go source has a marker.
func HasMarkers(source []byte) bool { return markers(source) != nil }

// markers returns the markers in Go source, without their places, which other edits move.
func markers(source []byte) (found []string) {
	if !bytes.Contains(source, []byte(markerPrefix)) {
		return nil
	}
	for line := range bytes.Lines(source) {
		comment, isComment := bytes.CutPrefix(bytes.TrimSpace(line), []byte("//"))
		comment = bytes.TrimSpace(comment)
		if isComment && bytes.HasPrefix(comment, []byte(markerPrefix)) {
			found = append(found, string(comment))
		}
	}
	return found
}

// isGenerated reports whether a file is Go source that is marked as generated.
func isGenerated(source []byte) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly|parser.ParseComments)
	return err == nil && ast.IsGenerated(file)
}
