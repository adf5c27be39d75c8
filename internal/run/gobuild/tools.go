package gobuild

import (
	"context"
	"debug/buildinfo"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const (
	toolModule     = "module helper\n\ngo 1.22\n"
	supervisorMain = `package main

import (
	"os"

	"helper/supervisor"
)

func main() { os.Exit(supervisor.Main(os.Args[1:])) }
`
)

// tool is a static program that is built once for each platform, in a module of its own, into the user's cache.
type tool struct {
	name     string
	platform Platform
	// source maps the module's paths to their content.
	source map[string][]byte
	// steps are the commands that leave the file "program" in the module.
	steps [][]string
}

// build returns the program's path, building it if it is not in the cache.
func (t tool) build(ctx context.Context) (string, error) {
	program := workdir.UserCache("tools", t.name, t.platform.OS+"-"+t.platform.Arch)
	unlock, err := files.Lock(ctx, program+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := buildinfo.ReadFile(program); err == nil {
		return program, nil
	}
	module, err := os.MkdirTemp(filepath.Dir(program), "module")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(module)
	source := map[string][]byte{"go.mod": []byte(toolModule)}
	maps.Copy(source, t.source)
	for path, data := range source {
		if err := files.Write(filepath.Join(module, path), data, files.Public); err != nil {
			return "", err
		}
	}
	// The user's GOFLAGS are for their own module.
	env := append(t.platform.env(false), "GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false")
	for _, step := range t.steps {
		if _, err := (command.Command{Args: step, Dir: module, Env: env}).Output(ctx); err != nil {
			return "", errors.Wrapf(err, "building %s for %s", t.name, t.platform)
		}
	}
	return program, os.Rename(filepath.Join(module, "program"), program)
}

// Supervisor returns the path of the supervisor's program for a platform.
func Supervisor(ctx context.Context, platform Platform) (string, error) {
	source := map[string][]byte{"main.go": []byte(supervisorMain)}
	names, _ := fs.Glob(supervisor.Source, "*.go")
	for _, name := range names {
		source["supervisor/"+name], _ = supervisor.Source.ReadFile(name) // Embedded files can always be read.
	}
	return tool{
		name: "supervisor-" + digest.Of(source)[:12], platform: platform, source: source,
		steps: [][]string{{"go", "build", "-ldflags=-s -w", "-o", "program", "."}},
	}.build(ctx)
}
