package compile

import (
	"maps"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Generator is the `generate` of one provider.
type Generator struct {
	Dir   workdir.Dir
	Owner *plan.Provider
	// Others are all enabled providers. The markers in their folders are for their own generators.
	Others []plan.Provider
}

// GeneratorRecord is what is remembered of a generator's last run.
type GeneratorRecord struct {
	// Inputs are the digests of its inputs when it ended, by path. They are nil unless it succeeded.
	Inputs map[string]string `json:"inputs"`
	// Noisy are the inputs that it was found to change on every run.
	Noisy []string `json:"noisy,omitempty"`
	// Rewritten are the inputs that it was found to write on every run, with the content that they had.
	Rewritten []string `json:"rewritten,omitempty"`
	// Outputs are the digests of the files that it writes, as it left them, by path.
	Outputs map[string]string `json:"written"`
}

func (g Generator) recordFile() string {
	return g.Dir.Join("generators", digest.Of(g.Owner.Context, GeneratorCommand(g.Dir, g.Owner))+".json")
}

// Last returns the record of the last run. It is empty before the first.
func (g Generator) Last() (last GeneratorRecord) {
	files.ReadJSON(g.recordFile(), &last)
	return last
}

// Store replaces the record.
func (g Generator) Store(record GeneratorRecord) error {
	return files.WriteJSON(g.recordFile(), record, files.Public)
}

// Changes returns the inputs that have changed since a successful run, and the outputs that are missing. As with make,
// an output that has only been edited is no reason to run.
func (g Generator) Changes(last GeneratorRecord) (inputs, outputs []string) {
	if last.Inputs == nil {
		return nil, nil
	}
	return Differences(last.Inputs, g.Inputs(last.Inputs)), missing(last.Outputs)
}

// Differences returns the paths that differ between two sets of digests.
func Differences(before, after map[string]string) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return before[path] == after[path] })
}
