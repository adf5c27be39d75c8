package gobuild

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// maxGenerateRuns ends the loop for a generator that rewrites its own input differently each time.
const maxGenerateRuns = 10

// generated is what is remembered of a generator's last run.
type generated struct {
	// Inputs are the digests of its files when it ended, by path.
	Inputs map[string]string `json:"inputs"`
	// Noisy are those that it was found to change on every run.
	Noisy []string `json:"noisy,omitempty"`
}

// generate runs the provider's generator, and first those of the other providers whose code it may import.
func (b Builder) generate(ctx context.Context) error {
	imported := compile.ReadSources(b.Dir, b.Provider).Packages
	if len(imported) == 0 {
		imported = b.Provider.Build.Modules
	}
	for i := range b.Others {
		other := &b.Others[i]
		if other.Name == b.Provider.Name || other.Build == nil || other.Build.Generate == nil {
			continue
		}
		mayWrite := func(folder string) bool {
			return slices.ContainsFunc(append([]string{other.Context}, other.Build.Generate.Paths...), func(path string) bool {
				return files.IsWithin(folder, path) || files.IsWithin(path, folder)
			})
		}
		if slices.ContainsFunc(imported, mayWrite) {
			if err := b.runGenerator(ctx, other); err != nil {
				return errors.Wrapf(err, "%s imports the code of %s", b.Provider.Name, other.Name)
			}
		}
	}
	if b.Provider.Build.Generate == nil {
		return nil
	}
	return b.runGenerator(ctx, b.Provider)
}

// runGenerator runs a provider's generator if the content of its paths has changed since it last ran.
// Its own output triggers another build, which finds the content as it was left, and so there is no loop.
func (b Builder) runGenerator(ctx context.Context, owner *plan.Provider) error {
	generate := compile.Generator(b.Dir, owner)
	// Providers in one repo may share a generator and its output.
	unlock, err := files.Lock(ctx, b.Dir.LockFile("generate"), "a generator")
	if err != nil {
		return err
	}
	defer unlock()

	recordPath := b.Dir.Join("generated", digest.Of(owner.Context, generate)+".json")
	var last generated
	files.ReadJSON(recordPath, &last)
	now := generatorInputs(generate.Paths)
	if last.Inputs != nil && maps.Equal(last.Inputs, now) {
		return nil
	}

	// A run that fails may have written half its output, so undoing the edit must not skip the next.
	if err := files.WriteJSON(recordPath, generated{Noisy: last.Noisy}, files.Public); err != nil {
		return err
	}

	// A change during a run may be a save that the generator missed, so it runs until the input holds still.
	for run, changes := 1, map[string]int{}; ; run++ {
		fmt.Fprintf(b.Log, "Generating: %s\n", shellquote.Join(owner.Build.Generate.Command...))
		script := command.Command{Args: generate.Command, Dir: owner.Context, Script: true}
		if err := script.Stream(ctx, b.Log); err != nil {
			return errors.Wrap(err, "generating failed, and what is running stays as it is")
		}

		// A file that changes on every run is the generator's own output, and is not waited for again.
		before := now
		now = generatorInputs(generate.Paths)
		changed := changedPaths(before, now, last.Noisy)
		for _, path := range changed {
			if changes[path]++; changes[path] == maxGenerateRuns {
				last.Noisy = append(last.Noisy, path)
			}
		}
		if len(changed) > 0 && run < maxGenerateRuns {
			continue
		}

		if len(changed) > 0 {
			fmt.Fprintf(b.Log, "Warning: %s still changed during the last of %d runs of the generator. If you saved it, save "+
				"it again; if the generator writes it, leave it out of generate.paths.\n", strings.Join(changed, ", "), run)
		}
		return files.WriteJSON(recordPath, generated{Inputs: now, Noisy: last.Noisy}, files.Public)
	}
}

// changedPaths returns the paths that differ between two sets of digests, except the ignored.
func changedPaths(before, after map[string]string, ignored []string) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return before[path] == after[path] || slices.Contains(ignored, path)
	})
}

// generatorInputs returns the digests of the files in some paths, without tests, docs and files marked as generated.
func generatorInputs(paths []string) map[string]string {
	digests := map[string]string{}
	for _, root := range paths {
		compile.WalkThroughLinks(root, nil, func(path string) {
			if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".md") {
				return
			}
			if data, err := files.Read(path, userfile.MaxManifest); err == nil && !isGenerated(data) {
				digests[path] = digest.Bytes(data)
			}
		})
	}
	return digests
}

// isGenerated reports whether a file is Go source that is marked as generated.
func isGenerated(source []byte) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly|parser.ParseComments)
	return err == nil && ast.IsGenerated(file)
}
