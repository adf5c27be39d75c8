package gobuild

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"go/version"
	"os/exec"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// GoMinor returns the minor version of the Go that compiled the provider's new binary.
func (b Builder) GoMinor() (int, error) {
	info, err := buildinfo.ReadFile(b.staged())
	if err != nil {
		return 0, errors.Wrapf(err, "%s is not a main package; set go_main", b.Provider.Build.Main)
	}
	return Minor(info.GoVersion), nil
}

// Delve returns the path of a Delve that is built for a platform. Its minor version follows Go's.
func Delve(ctx context.Context, platform Platform, goMinor int) (string, error) {
	const main = "github.com/go-delve/delve/cmd/dlv"
	path, err := Tool{Name: fmt.Sprintf("delve-1.%d", goMinor), Platform: platform, Steps: [][]string{
		{"go", "get", fmt.Sprintf("%s@v1.%d", main, goMinor)},
		{"go", "build", "-ldflags=-s -w", "-o", "program", main},
	}}.Build(ctx)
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
