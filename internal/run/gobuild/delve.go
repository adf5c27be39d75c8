package gobuild

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"go/version"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/gotool"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// goVersion returns the version of the Go that compiled the provider's new binary, such as go1.26.8.
func (b Builder) goVersion() (string, error) {
	info, err := buildinfo.ReadFile(b.staged())
	if err != nil {
		return "", errors.Wrapf(err, "%s is not a main package; set go_main", b.Provider.Build.Main)
	}
	return info.GoVersion, nil
}

// GoMinor returns the minor version of that Go.
func (b Builder) GoMinor() (int, error) {
	goVersion, err := b.goVersion()
	return Minor(goVersion), err
}

// Delve returns the path of a Delve for the provider's new binary. Its minor version follows Go's. It is built by the
// binary's own Go, which go.mod may make a newer one than the installed: built by an older, it can refuse the binary.
func (b Builder) Delve(ctx context.Context) (string, error) {
	goVersion, err := b.goVersion()
	if err != nil {
		return "", err
	}
	root, err := b.goCommand("env", "GOROOT").Output(ctx)
	if err != nil {
		return "", err
	}
	const main = "github.com/go-delve/delve/cmd/dlv"
	goProgram := filepath.Join(root, "bin", "go")
	path, err := gotool.Tool{
		Name: "delve-" + url.PathEscape(goVersion), Platform: b.Platform, Log: b.Log,
		Env: append(b.Platform.Env(), "GOROOT="+root, "GOTOOLCHAIN=local"),
		Steps: [][]string{
			{goProgram, "get", fmt.Sprintf("%s@v1.%d", main, Minor(goVersion))},
			{goProgram, "build", "-v", "-ldflags=-s -w", "-o", "program", main},
		},
	}.Build(ctx)
	const cure = "check the network, or remove the debug port"
	return path, errors.Wrap(err, "Delve is built once and needs the Go module proxy for that; "+cure)
}

// InstalledDelve returns the dlv on the PATH, its minor version, and whether it can debug programs of a Go version.
func InstalledDelve(ctx context.Context, goMinor int) (path string, minor int, suits bool) {
	path, err := exec.LookPath("dlv")
	if err != nil {
		return "", 0, false
	}
	output, _ := command.New(path, "version").Output(ctx)
	_, number, _ := strings.Cut(output, "Version: ")
	minor = Minor("go" + number)
	// A Delve knows the Go of its own number and the two before it.
	return path, minor, minor >= goMinor && minor <= goMinor+2
}

// Minor returns 26 for a text whose first Go version is go1.26.8, and 0 for one that has none.
func Minor(text string) int {
	for word := range strings.FieldsSeq(text) {
		if minor, err := strconv.Atoi(strings.TrimPrefix(version.Lang(word), "go1.")); err == nil {
			return minor
		}
	}
	return 0
}
