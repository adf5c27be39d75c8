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

// EmptyModule is the go.mod of a tool that brings none.
const EmptyModule = "module helper\n\ngo 1.22\n"

// Tool is a program that is built once for each platform, in a module of its own, into the user's cache.
type Tool struct {
	// Name is its folder in the cache, and must change with all that goes into it.
	Name     string
	Platform Platform
	// Source maps the module's paths to their content. It need not have a go.mod.
	Source map[string][]byte
	// Steps are the commands that leave the file "program" in the module.
	Steps [][]string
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
	program, log := t.Path(), cmp.Or(t.Log, io.Discard)
	unlock, err := files.Lock(ctx, program+".lock", "another build of "+t.Name)
	if err != nil {
		return "", err
	}
	defer unlock()
	if t.IsBuilt() {
		return program, nil
	}
	module := program + ".module"
	if err := os.RemoveAll(module); err != nil {
		return "", err
	}
	defer os.RemoveAll(module)
	source := map[string][]byte{"go.mod": []byte(EmptyModule)}
	maps.Copy(source, t.Source)
	for path, data := range source {
		if err := files.Write(filepath.Join(module, path), data, files.Public); err != nil {
			return "", err
		}
	}
	env := t.Env
	if env == nil {
		env = t.Platform.Env()
	}
	for _, step := range t.Steps {
		var output strings.Builder
		cmd := command.Command{Args: step, Dir: module, Env: slices.Concat(env, ownModuleEnv(t.GoFlags))}
		if err := WithProgress(ctx, cmd, t.Name, log, &output); err != nil {
			return "", errors.Errorf("building %s for %s: %v: %s", t.Name, t.Platform, err, strings.TrimSpace(output.String()))
		}
	}
	return program, os.Rename(filepath.Join(module, "program"), program)
}

// ownModuleEnv is for a go command in a module that is not the user's, whose workspace and GOFLAGS do not apply.
func ownModuleEnv(moreFlags string) []string {
	return []string{"GOWORK=off", strings.TrimSpace("GOFLAGS=-mod=mod -buildvcs=false " + moreFlags)}
}
