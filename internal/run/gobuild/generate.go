package gobuild

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// maxGenerateRuns ends the loop for a generator that rewrites its own input differently each time.
const maxGenerateRuns = 3

// generate runs the provider's generator if the content of its paths has changed since it last ran.
// Its own output triggers another build, which finds the content as it was left, and so there is no loop.
func (b Builder) generate(ctx context.Context) error {
	generate := b.Provider.Build.Generate
	if generate == nil {
		return nil
	}
	// Providers in one repo may share a generator and its output.
	unlock, err := files.Lock(ctx, b.Dir.LockFile("generate"))
	if err != nil {
		return err
	}
	defer unlock()
	stampPath := b.Dir.State(b.Provider.Name, "generated")
	stamp, _ := os.ReadFile(stampPath)
	done, now := string(stamp), b.generatorInput()
	// A change during a run may be a save that the generator missed, so it runs until the input holds still.
	for run := 0; done != now && run < maxGenerateRuns; run++ {
		// A run that fails may have written half its output, so undoing the edit must not skip the next.
		if err := os.RemoveAll(stampPath); err != nil {
			return err
		}
		fmt.Fprintf(b.Log, "Generating: %s\n", shellquote.Join(generate.Command...))
		if err := (command.Command{Args: generate.Command, Dir: b.Provider.Context}).Stream(ctx, b.Log); err != nil {
			return errors.Wrap(err, "generating failed, and what is running stays as it is")
		}
		done, now = now, b.generatorInput()
	}
	return files.Write(stampPath, []byte(now), files.Public)
}

// generatorInput returns a digest of the command and its paths, without tests, docs and files marked as generated.
func (b Builder) generatorInput() string {
	generate := b.Provider.Build.Generate
	digests := map[string]string{}
	for _, root := range generate.Paths {
		// What cannot be read is left out, and so counts as a change when it can.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case path != root && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
				return filepath.SkipDir
			case entry.IsDir(), strings.HasPrefix(entry.Name(), "."):
			case strings.HasSuffix(path, "_test.go"), strings.HasSuffix(path, ".md"):
			default:
				if data, err := os.ReadFile(path); err == nil && !isGenerated(data) {
					digests[path] = digest.Bytes(data)
				}
			}
			return nil
		})
	}
	return digest.Of(generate.Command, digests)
}

// isGenerated reports whether a file is Go source that is marked as generated.
func isGenerated(source []byte) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly|parser.ParseComments)
	return err == nil && ast.IsGenerated(file)
}
