package generator

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// leftFile holds the digest of each output as the last run left it. All generators share it, since those of one repo
// may write the same files, and must not take each other's work for a change.
func (g Generator) leftFile() string { return g.Dir.Join("generated", "outputs.json") }

func (g Generator) readLeft() map[string]string {
	left := map[string]string{}
	files.ReadJSON(g.leftFile(), &left)
	return left
}

// changedOutputs returns those of the outputs that matter, and are not as they were left.
func (g Generator) changedOutputs(outputs []string) (changed []string) {
	left := g.readLeft()
	for path, content := range g.Contents(outputs) {
		if content != left[path] {
			changed = append(changed, path)
		}
	}
	slices.Sort(changed)
	return changed
}

// Contents returns the digests of those files that can reach the binary or the manifests, unlike a log or a tool that
// a generator also writes. That of a missing file is "".
func (g Generator) Contents(paths []string) map[string]string {
	embedded := compile.ReadSources(g.Dir, g.Owner).Embedded
	contents := map[string]string{}
	for _, path := range paths {
		if extension := filepath.Ext(path); isCode(path) || extension == ".yaml" || extension == ".yml" || matches(embedded, path) {
			contents[path], _ = digest.File(path)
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

// LearnOutputs returns the generator's outputs after its runs between two states, and notes how they were left.
func (g Generator) LearnOutputs(last Record, before, after Tree) ([]string, error) {
	outputs, left, written := []string{}, g.readLeft(), Written(before, after)
	for _, path := range slices.Sorted(maps.Keys(after.stamps)) {
		_, isWritten := slices.BinarySearch(written, path)
		_, isKnown := slices.BinarySearch(last.Outputs, path)
		if after.Inputs[path] != "" || !isWritten && !isKnown && !g.lists(path) {
			continue
		}
		data, err := files.Read(path, userfile.MaxManifest)
		if err != nil {
			continue
		}

		was, now, isOutput := before.code[path], digest.Bytes(data), true
		switch {
		case !isWritten:
			// make skips what is up to date. But a changed file that the generator leaves alone is not its own.
			isOutput = (isKnown || isGenerated(data)) && (left[path] == "" || left[path] == now)
		case !isCode(path) || isGenerated(data):
			// It was written during the run, and nothing suggests a person.
		case isKnown && was != left[path] && maps.Equal(last.Inputs, before.Inputs):
			// Go code with no mark may be the user's, saved during a run. The generator would have put its own back.
			isOutput = now == left[path]
		default:
			isOutput = isKnown || was == "" || was == now
		}
		if isOutput {
			outputs, left[path] = append(outputs, path), now
		}
	}
	return outputs, files.WriteJSON(g.leftFile(), left, files.Public)
}
