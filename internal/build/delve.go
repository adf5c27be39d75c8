package build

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

	goProgram, tool := filepath.Join(root, "bin", "go"), OwnDelve(goVersion, b.Platform)
	tool.Log, tool.Env = b.Log, []string{"GOROOT=" + root, "GOTOOLCHAIN=local"}
	tool.Steps = [][]string{
		{goProgram, "get", DelvePackage(Minor(goVersion))},
		{goProgram, "build", "-v", "-ldflags=-s -w", "-o", "program", delveMain},
	}
	path, err := tool.Build(ctx)
	const fix = "check the network, or remove the debug port"
	return path, errors.Wrap(err, "Delve is built once and needs the Go module proxy for that; "+fix)
}

const delveMain = "github.com/go-delve/delve/cmd/dlv"

// DelvePackage returns the Delve for a minor version of Go, as the go command takes it.
func DelvePackage(goMinor int) string { return fmt.Sprintf("%s@v1.%d", delveMain, goMinor) }

// OwnDelve returns the place in the user's cache of the Delve that is built for a Go version.
func OwnDelve(goVersion string, platform Platform) Tool {
	return Tool{Name: "delve-" + url.PathEscape(goVersion), Platform: platform}
}

// dwarf5Minor is the first Go whose programs have DWARF 5, and the first that can build a Delve which reads that.
const dwarf5Minor = 25

// InstalledDelve returns the dlv on the PATH and its minor version. If it cannot debug the programs of a Go version,
// problem says why.
func InstalledDelve(ctx context.Context, goMinor int) (path string, minor int, problem error) {
	path, err := exec.LookPath("dlv")
	if err != nil {
		return "", 0, errors.New("there is no dlv on the PATH")
	}
	output, _ := command.New(path, "version", "--verbose").Output(ctx)
	_, number, _ := strings.Cut(output, "Version: ")
	_, details, _ := strings.Cut(output, "Build Details: ")
	minor, builtBy := Minor("go"+number), Minor(details)

	// A Delve knows the Go of its own number and the two before it.
	switch {
	case minor < goMinor || minor > goMinor+2:
		problem = errors.Errorf("%s is 1.%d, which does not suit Go 1.%d", path, minor, goMinor)
	case goMinor >= dwarf5Minor && builtBy < dwarf5Minor:
		problem = errors.Errorf("%s was built by Go 1.%d, and so cannot read the programs of Go 1.%d", path, builtBy, goMinor)
	}
	return path, minor, problem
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
