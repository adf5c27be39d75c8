// Package gotool builds helper programs from Go modules, once, into the user's cache.
package gotool

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// emptyModule is the go.mod of a tool that brings none.
const emptyModule = "module helper\n\ngo 1.22\n"

// Tool is a program that is built once for each platform, in a module of its own, into the user's cache.
type Tool struct {
	// Name is its folder in the cache, and must change with all that goes into it.
	Name string
	// Title, if it is set, names it for people.
	Title    string
	Platform Platform
	// Source maps the module's paths to their content. It need not have a go.mod.
	Source map[string][]byte
	// Steps are the commands that leave the file "program" in the module.
	Steps [][]string
	// Turn, if it is set, is waited for before the last step. Those before it only fetch, and so need not wait.
	Turn func(context.Context) (end func(), err error)
	// Env is added to their environment. Without it, the program is static.
	Env []string
	// GoFlags is added to their GOFLAGS.
	GoFlags string
	// Log, if it is set, is told of the progress.
	Log io.Writer
}

// Path returns where the program is, or will be.
func (t Tool) Path() string {
	return workdir.UserCache("tools", t.Name, t.Platform.OS+"-"+t.Platform.Arch)
}

// IsBuilt reports whether the program is in the cache.
func (t Tool) IsBuilt() bool {
	_, err := buildinfo.ReadFile(t.Path())
	return err == nil
}

// Build returns the program's path, building it if it is not in the cache.
func (t Tool) Build(ctx context.Context) (string, error) {
	program := t.Path()
	unlock, err := files.Lock(ctx, program+".lock", "another build of "+t.Name)
	if err != nil {
		return "", err
	}
	defer unlock()

	workdir.MarkUsed(filepath.Dir(program))
	if t.IsBuilt() {
		return program, nil
	}

	module := program + ".module"
	if err := os.RemoveAll(module); err != nil {
		return "", err
	}
	defer os.RemoveAll(module)
	source := map[string][]byte{"go.mod": []byte(emptyModule)}
	maps.Copy(source, t.Source)
	for path, data := range source {
		if err := files.Write(filepath.Join(module, path), data, files.Public); err != nil {
			return "", err
		}
	}

	if err := t.runSteps(ctx, module); err != nil {
		return "", err
	}
	return program, os.Rename(filepath.Join(module, "program"), program)
}

func (t Tool) runSteps(ctx context.Context, module string) error {
	env := t.Env
	if env == nil {
		env = t.Platform.Env()
	}

	for i, step := range t.Steps {
		if i == len(t.Steps)-1 && t.Turn != nil {
			end, err := t.Turn(ctx)
			if err != nil {
				return err
			}
			defer end()
		}

		var output strings.Builder
		cmd := command.Command{Args: step, Dir: module, Env: slices.Concat(env, ownModuleEnv(t.GoFlags))}
		if err := WithProgress(ctx, cmd, cmp.Or(t.Title, t.Name), cmp.Or(t.Log, io.Discard), &output); err != nil {
			return errors.Errorf("building %s for %s: %v: %s", t.Name, t.Platform, err, strings.TrimSpace(output.String()))
		}
	}
	return nil
}

// ownModuleEnv is for a go command in a module that is not the user's, whose workspace and GOFLAGS do not apply.
func ownModuleEnv(moreFlags string) []string {
	return []string{"GOWORK=off", strings.TrimSpace("GOFLAGS=-mod=mod -buildvcs=false " + moreFlags)}
}
