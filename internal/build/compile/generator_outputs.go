package compile

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// missing returns the paths of those outputs that do not exist, in order.
func missing(outputs map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(outputs)), func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// Outputs returns what a Record holds as such after the runs between two states. Those are the files that were written
// meanwhile. Since make skips what is up to date, the earlier outputs stay, and generated code in the paths counts too.
func (g Generator) Outputs(last GeneratorRecord, before, after Tree) map[string]string {
	notInputs := slices.DeleteFunc(g.listed(), func(path string) bool { return after.Inputs[path] != "" })
	outputs := g.Contents(notInputs)
	maps.Copy(outputs, last.Outputs)
	maps.Copy(outputs, g.Contents(Written(before, after)))
	maps.DeleteFunc(outputs, func(path, _ string) bool { return after.stamps[path] == nil })
	return outputs
}

// MayBeEdited returns the files in which the next run may overwrite an edit: the outputs that are no longer as the
// generator left them. Before its first run, that is any file that could be an output.
func (g Generator) MayBeEdited(last GeneratorRecord, now Tree) (paths []string) {
	candidates := maps.Keys(last.Outputs)
	if last.Outputs == nil {
		candidates = maps.Keys(now.stamps)
	}
	for path, content := range g.Contents(slices.Collect(candidates)) {
		if content != "" && content != last.Outputs[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// Contents returns the digests of those files that can reach the binary or the manifests, unlike a log or a tool that
// a generator also writes. That of a missing file is "".
func (g Generator) Contents(paths []string) map[string]string {
	embedded := ReadSources(g.Dir, g.Owner).Embedded
	contents := map[string]string{}
	for _, path := range paths {
		if extension := filepath.Ext(path); isCode(path) || extension == ".yaml" || extension == ".yml" || matches(embedded, path) {
			contents[path], _ = digest.File(path) // A missing file has no digest.
		}
	}
	return contents
}

// matches reports whether one of the patterns of go:embed takes in a file.
func matches(patterns []string, path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		for _, pattern := range patterns {
			if isMatch, _ := filepath.Match(pattern, path); isMatch {
				return true
			}
		}
	}
	return false
}
