package gobuild

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// maxGenerateRuns ends the loop for a generator that rewrites its own input differently each time.
const maxGenerateRuns = 3

// Generate runs the provider's generator if the content of its paths has changed since it last ran.
// Its own output triggers another build, which finds the content as it was left, and so there is no loop.
func (b Builder) Generate(ctx context.Context) error {
	generate := b.Provider.Build.Generate
	if generate == nil {
		return nil
	}
	// Providers in one repo may share a generator and its output.
	unlock, err := b.Dir.Lock(ctx, "generate")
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
	return workdir.Write(stampPath, []byte(now), workdir.Public)
}

// generatorInput returns a digest of the command and its paths, without tests, docs and files marked as generated.
func (b Builder) generatorInput() string {
	generate := b.Provider.Build.Generate
	files := map[string]string{}
	for _, root := range generate.Paths {
		// What cannot be read is left out, and so counts as a change when it can.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case path != root && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
				return filepath.SkipDir
			case entry.IsDir(), strings.HasPrefix(entry.Name(), "."), strings.HasSuffix(path, "_test.go"), strings.HasSuffix(path, ".md"):
			default:
				if data, err := os.ReadFile(path); err == nil && !isGenerated(data) {
					files[path] = digest.Bytes(data)
				}
			}
			return nil
		})
	}
	return digest.Of(generate.Command, files)
}

func isGenerated(source []byte) bool {
	header, _, _ := bytes.Cut(source, []byte("\npackage "))
	return bytes.Contains(header, []byte("// Code generated ")) && bytes.Contains(header, []byte(" DO NOT EDIT."))
}
