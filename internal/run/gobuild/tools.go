package gobuild

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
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

// buildTool builds a static program once for each platform, in a module of its own, into the user's cache.
func buildTool(ctx context.Context, name string, platform Platform, files map[string][]byte, steps ...[]string) (string, error) {
	program := workdir.UserCache("tools", name, platform.OS+"-"+platform.Arch)
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(program + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := buildinfo.ReadFile(program); err == nil {
		return program, nil
	}
	module, err := os.MkdirTemp(filepath.Dir(program), "module")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(module)
	files["go.mod"] = []byte(toolModule)
	for path, data := range files {
		if err := workdir.Write(filepath.Join(module, path), data, workdir.Public); err != nil {
			return "", err
		}
	}
	for _, step := range steps {
		// The user's GOFLAGS are for their own module.
		env := append(platform.env(false), "GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false")
		if _, err := (command.Command{Args: step, Dir: module, Env: env}).Output(ctx); err != nil {
			return "", errors.Wrapf(err, "building %s for %s", name, platform)
		}
	}
	return program, os.Rename(filepath.Join(module, "program"), program)
}

func buildSupervisor(ctx context.Context, platform Platform) (string, error) {
	files := map[string][]byte{"main.go": []byte(supervisorMain)}
	names, _ := fs.Glob(supervisor.Source, "*.go")
	for _, name := range names {
		files["supervisor/"+name], _ = supervisor.Source.ReadFile(name) // Embedded files can always be read.
	}
	return buildTool(ctx, "supervisor-"+digest.Of(files)[:12], platform, files, []string{"go", "build", "-ldflags=-s -w", "-o", "program", "."})
}

// findDelve returns a Delve for the Go version that compiled the binary: the user's own on the host if it suits, else one built here.
func (b Builder) findDelve(ctx context.Context) (string, error) {
	info, err := buildinfo.ReadFile(b.staged())
	if err != nil {
		return "", errors.Wrapf(err, "%s is not a main package; set go_main", b.Provider.Build.Main)
	}
	goMinor := Minor(info.GoVersion)
	if b.Provider.OnHost() {
		if path, _, suits := InstalledDelve(ctx, goMinor); suits {
			return path, nil
		}
	}
	// Delve's minor version follows Go's.
	const main = "github.com/go-delve/delve/cmd/dlv"
	path, err := buildTool(ctx, fmt.Sprintf("delve-1.%d", goMinor), b.Platform, map[string][]byte{},
		[]string{"go", "get", fmt.Sprintf("%s@v1.%d", main, goMinor)}, []string{"go", "build", "-ldflags=-s -w", "-o", "program", main})
	return path, errors.Wrap(err, "Delve is built once and needs the Go module proxy for that; check the network, or remove the debug port")
}

// InstalledDelve returns the dlv on the PATH, its minor version, and whether it can debug a program of that Go version.
func InstalledDelve(ctx context.Context, goMinor int) (path string, minor int, suits bool) {
	path, err := exec.LookPath("dlv")
	if err != nil {
		return "", 0, false
	}
	output, _ := command.New(path, "version").Output(ctx)
	minor = Minor(output)
	// A Delve knows the Go of its own number and the two before it.
	return path, minor, minor >= goMinor && minor <= goMinor+2
}

// Minor returns 26 for the first "1.26" in a text, or 0.
func Minor(text string) int {
	match := regexp.MustCompile(`1\.(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	minor, _ := strconv.Atoi(match[1])
	return minor
}
