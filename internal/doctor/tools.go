package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// minTilt is also in the Starlark.
const minTilt = "v0.33.10"

// checkGo returns the version of the Go that builds the providers, or "".
func (e *examination) checkGo(ctx context.Context) (goVersion string) {
	const fix = "install the Go version that go.mod names, from https://go.dev/dl"
	version, err := command.New("go", "env", "GOVERSION").Output(ctx)
	if err != nil {
		e.found(Problem, "go", err.Error(), fix)
		return ""
	}
	e.ok("go", "%s", version)
	for _, provider := range e.plan.Providers {
		if provider.Build == nil || provider.Module != nil || CheckProgram(&provider) != nil {
			continue
		}
		// This fails if the module needs a newer Go that cannot be had.
		if _, err := (command.Command{Args: []string{"go", "list", "-m"}, Dir: provider.Build.Main}).Output(ctx); err != nil {
			e.found(Problem, "go", fmt.Sprintf("%s cannot be built: %v", provider.Name, err), "check go_main, and "+fix)
		}
	}
	return version
}

func (e *examination) checkTilt(ctx context.Context) {
	const fix = "install Tilt " + minTilt + " or newer, from https://docs.tilt.dev/install"
	output, err := command.New("tilt", "version").Output(ctx)
	version, _, _ := strings.Cut(output, ",")
	switch {
	case err != nil:
		e.found(Problem, "tilt", err.Error(), fix)
	case semver.Compare(version, minTilt) < 0:
		e.found(Problem, "tilt", fmt.Sprintf("the tilt on the PATH says %q", version), fix)
	default:
		e.ok("tilt", "%s", version)
	}
}

func (e *examination) checkEngine(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	containers := command.ChooseEngine(e.plan.Cluster.BuildEngine)
	_, err := containers.Run(ctx, "ps", "--quiet")
	switch {
	case err == nil:
		e.ok("engine", "%s answers", containers)
	case e.anyProvider(buildsImage):
		e.found(Problem, "engine", err.Error(),
			fmt.Sprintf("install or start %s, set build_engine, or set `run: host`, which builds no image", containers))
	default:
		e.found(Warning, "engine", err.Error(), fmt.Sprintf("install or start %s if you want `cluster up` or `run: pod`", containers))
	}
}

func (e *examination) checkDelve(ctx context.Context, goVersion string) {
	goMinor := build.Minor(goVersion)
	path, minor, problem := build.InstalledDelve(ctx, goMinor)
	ours := build.OwnDelve(goVersion, build.HostPlatform).Path()
	switch {
	case goMinor == 0:
	case problem == nil:
		e.ok("delve", "1.%d suits Go 1.%d", minor, goMinor)
	case path == "":
		e.ok("delve", "none is installed; 1.%d is built as %s when a debug port needs it", goMinor, ours)
	default:
		e.found(Warning, "delve", fmt.Sprintf("%v; another is built as %s when a debug port needs it", problem, ours),
			"for your own use, run: go install "+build.DelvePackage(goMinor))
	}
}

// checkMacDebugging checks what Delve needs on macOS: Apple's debugserver, and the right to use it with no password.
func (e *examination) checkMacDebugging(ctx context.Context, platform build.Platform) {
	if platform.OS != "darwin" || !e.anyProvider((*plan.Provider).OnHost) {
		return
	}

	const check = "macOS"
	if _, err := command.New("xcode-select", "--print-path").Output(ctx); err != nil {
		// Without a debug port the loop works, though `up --debug` would not.
		status := Warning
		if e.anyProvider(func(p *plan.Provider) bool { return p.OnHost() && p.Debug.Port != 0 }) {
			status = Problem
		}
		e.found(status, check, "Delve needs Apple's command line tools, which are not installed", "run: xcode-select --install")
	} else {
		e.ok(check, "the command line tools are installed")
	}

	if mode, _ := command.New("DevToolsSecurity", "-status").Output(ctx); !strings.Contains(mode, "enabled") {
		e.found(Warning, check, "developer mode is off, so each start under Delve waits for your password",
			"run: sudo /usr/sbin/DevToolsSecurity -enable")
	} else {
		e.ok(check, "developer mode is on")
	}
}

// checkInotify warns of limits under which kind's nodes, and those of the docker provider, fail with "too many open
// files". Only Linux has the folder with those limits.
// See https://kind.sigs.k8s.io/docs/user/known-issues/#pod-errors-due-to-too-many-open-files
func (e *examination) checkInotify(folder string) {
	for _, limit := range []struct {
		name           string
		least, advised int
	}{{"max_user_instances", 512, 8192}, {"max_user_watches", 524288, 1048576}} {
		value, err := strconv.Atoi(strings.TrimSpace(string(files.ReadOrEmpty(filepath.Join(folder, limit.name)))))
		if err == nil && value < limit.least {
			e.found(Warning, "inotify", fmt.Sprintf("fs.inotify.%s is %d, so nodes and pods may fail with \"too many open files\"", limit.name, value),
				fmt.Sprintf("run: sudo sysctl fs.inotify.%s=%d", limit.name, limit.advised))
		}
	}
}
