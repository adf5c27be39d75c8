package build

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// maxGenerateRuns ends the loop for a generator that rewrites its own input differently each time.
const maxGenerateRuns = 10

// The least and the most time between two looks at the inputs of a generator that is running.
const minLookPause, maxLookPause = 50 * time.Millisecond, 500 * time.Millisecond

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

// runGenerator runs a provider's generator if an input has changed since it last ran, or an output is missing.
// Its own output triggers another build, which finds the content as it was left, and so there is no loop.
func (b Builder) runGenerator(ctx context.Context, owner *plan.Provider) error {
	// Providers in one repo may share a generator and its output.
	unlock, err := files.Lock(ctx, b.Dir.LockFile("generate"), "a generator")
	if err != nil {
		return err
	}
	defer unlock()

	g := compile.Generator{Dir: b.Dir, Owner: owner, Others: b.Others}
	last := g.Last()
	inputs, outputs := g.Changes(last)
	switch {
	case last.Inputs == nil || len(inputs) > 0:
	case len(outputs) > 0:
		fmt.Fprintf(b.Log, "%s, which the generator writes, is missing.\n", outputs[0])
	default:
		return nil
	}

	// A run that fails may have written half its output, so undoing the edit must not skip the next.
	record := last
	record.Inputs = nil
	if err := g.Store(record); err != nil {
		return err
	}

	before := g.Tree()
	copies, err := b.copyEdited(g.MayBeEdited(last, before))
	if err != nil {
		return err
	}
	defer b.reportOverwritten(copies)

	after, err := b.runUntilSettled(ctx, g, before, &record)
	if err != nil {
		return err
	}
	record.Inputs, record.Outputs = after.Inputs, g.Outputs(last, before, after)
	return g.Store(record)
}

// runUntilSettled runs a generator until its input holds still, since a change during a run may be a save that it has
// missed. It returns the state after the last run, and notes in the record which inputs the generator itself writes.
func (b Builder) runUntilSettled(
	ctx context.Context, g compile.Generator, now compile.Tree, record *compile.GeneratorRecord,
) (compile.Tree, error) {
	changes := map[string]int{}
	var lastOutput map[string]string
	for run, lastTouched := 1, record.Rewritten; ; run++ {
		before := now
		seen, err := b.runOnce(ctx, g, before.Inputs)
		if err != nil {
			return now, err
		}
		now = g.Tree()

		// A file that changes on every run is the generator's own output, and is not waited for again.
		changed := without(compile.Differences(before.Inputs, now.Inputs), record.Noisy)
		for _, path := range changed {
			changes[path]++
			if changes[path] == maxGenerateRuns {
				record.Noisy = append(record.Noisy, path)
			}
		}

		// A file that was changed and changed back may have been read in between. That made no difference if this run
		// has written the same as the one before.
		touched, output := g.Touched(before, now, seen), g.Contents(compile.Written(before, now))
		hasNewlyTouched := len(without(touched, slices.Concat(record.Rewritten, record.Noisy))) > 0
		isNewOutput := run == 1 || !maps.Equal(output, lastOutput)
		isDoubtful := hasNewlyTouched && isNewOutput
		needsAnotherRun := len(changed) > 0 || isDoubtful
		if needsAnotherRun && run < maxGenerateRuns {
			lastOutput, lastTouched = output, touched
			continue
		}

		if len(changed) > 0 {
			fmt.Fprintf(b.Log, "Warning: %s still changed during the last of %d runs of the generator. If you saved it, save "+
				"it again; if the generator writes it, leave it out of generate.paths.\n", strings.Join(changed, ", "), run)
		}
		record.Rewritten = slices.DeleteFunc(touched, func(path string) bool { return !slices.Contains(lastTouched, path) })
		return now, nil
	}
}

// runOnce runs a generator, and returns the files that were seen to differ from its inputs meanwhile. Nothing else
// would tell of a file that came and went.
func (b Builder) runOnce(ctx context.Context, g compile.Generator, inputs map[string]string) (seen []string, _ error) {
	fmt.Fprintf(b.Log, "Generating: %s\n", shellquote.Join(g.Owner.Build.Generate.Command...))
	script := command.Command{Args: compile.GeneratorCommand(g.Dir, g.Owner).Command, Dir: g.Owner.Context, Script: true}
	// With -cover in GOFLAGS, a generator that is built from source would add itself to the controllers' coverage.
	script.Env = []string{"GOCOVERDIR="}
	ended := make(chan error)
	go func() { ended <- script.Stream(ctx, b.Log) }()

	// The generator needs the cores, so a look that takes long is followed by a longer pause.
	for pause := minLookPause; ; {
		select {
		case err := <-ended:
			return seen, errors.Wrap(err, "generating failed, and what is running stays as it is")
		case <-time.After(pause):
		}
		began := time.Now()
		seen = append(seen, without(compile.Differences(inputs, g.Inputs(inputs)), seen)...)
		pause = min(max(minLookPause, 20*time.Since(began)), maxLookPause)
	}
}

// without returns the paths that are not among the ignored.
func without(paths, ignored []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return slices.Contains(ignored, path) })
}
