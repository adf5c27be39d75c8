package build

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

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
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
	// Env is added to their environment.
	Env []string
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

// plainToolchain unsets the variables by which a project asks for other code than Go's default. All projects run a tool.
var plainToolchain = []string{"GOEXPERIMENT=", "GOFIPS140=", "GOAMD64=", "GOARM64="}

func (t Tool) runSteps(ctx context.Context, module string) error {
	env := slices.Concat(t.Platform.Env(), OwnModuleEnv(), plainToolchain, t.Env)
	for _, step := range t.Steps {
		var output strings.Builder
		cmd := command.Command{Args: step, Dir: module, Env: env}
		if err := WithProgress(ctx, cmd, cmp.Or(t.Title, t.Name), cmp.Or(t.Log, io.Discard), &output); err != nil {
			return errors.Errorf("building %s for %s: %v: %s", t.Name, t.Platform, err, strings.TrimSpace(output.String()))
		}
	}
	return nil
}

// OwnModuleEnv is for a go command in a module that is not the user's, whose workspace and GOFLAGS do not apply.
func OwnModuleEnv() []string {
	return []string{"GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false"}
}
