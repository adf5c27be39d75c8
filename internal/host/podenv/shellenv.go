package podenv

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// general are the variables that every controller gets. docs/reference/host.md lists them.
var general = []string{
	"PATH", "TZ", "ZONEINFO", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"GOCOVERDIR", "GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GORACE", "GOTRACEBACK",
}

// engine are the variables that lead to the container engine, for a controller whose pod mounts its socket.
var engine = []string{"DOCKER_HOST", "DOCKER_API_VERSION", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "CONTAINER_HOST"}

// ShellVariables maps names to values.
type ShellVariables map[string]string

// List returns the variables as NAME=VALUE, sorted by name.
func (v ShellVariables) List() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// ShellVariablesFor returns those of this process's variables that a controller gets. The controller may be nil.
func ShellVariablesFor(controller *plan.Controller) (ShellVariables, error) {
	passed := ShellVariables{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !Passes(controller, name) {
			continue
		}
		value, err := withAbsolutePaths(name, value)
		if err != nil {
			return nil, err
		}
		passed[name] = value
	}
	return passed, nil
}

// Passes reports whether a controller gets the user's variable of a name, if there is one.
func Passes(controller *plan.Controller, name string) bool {
	return slices.Contains(general, name) || IsAskedFor(controller, name)
}

// IsAskedFor reports whether a controller gets a variable that not all get: by pass_env, or for the engine's socket.
func IsAskedFor(controller *plan.Controller, name string) bool {
	if controller == nil || command.IsReservedVariable(name) {
		return false
	}
	if controller.MountsEngineSocket && slices.Contains(engine, name) {
		return true
	}
	return slices.ContainsFunc(controller.PassEnv, func(listed string) bool { return command.MatchesVariable(listed, name) })
}

// withAbsolutePaths keeps the paths in a variable valid for the controller, which runs in another folder.
func withAbsolutePaths(name, value string) (string, error) {
	var paths []string
	switch name {
	case "GOCOVERDIR", "SSL_CERT_FILE", "ZONEINFO", "DOCKER_CERT_PATH":
		paths = []string{value}
	case "SSL_CERT_DIR":
		paths = filepath.SplitList(value)
	default:
		return value, nil
	}

	for i, path := range paths {
		if path == "" {
			continue
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		paths[i] = absolute
	}
	return strings.Join(paths, string(filepath.ListSeparator)), nil
}

// MakeHome creates a controller's own home in its folder of state, and returns it. Only the user can enter it.
func MakeHome(stateDir string) (string, error) {
	if err := os.MkdirAll(stateDir, 0o755); err != nil {
		return "", err
	}
	return Home(stateDir), os.MkdirAll(Home(stateDir), 0o700)
}

// Home returns the path of a controller's own home.
func Home(stateDir string) string { return filepath.Join(stateDir, "home") }
