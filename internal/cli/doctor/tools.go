package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/run/gobuild"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/engine"
)

// minTilt is also in the Starlark.
const minTilt = "v0.33.10"

// checkGo returns the minor version of the Go that builds the providers, or 0.
func (e *examination) checkGo(ctx context.Context) (goMinor int) {
	const cure = "install the Go version that go.mod names, from https://go.dev/dl"
	version, err := command.New("go", "env", "GOVERSION").Output(ctx)
	if err != nil {
		e.found(Problem, "go", err.Error(), cure)
		return 0
	}
	e.ok("go", "%s", version)
	for _, provider := range e.plan.Providers {
		if provider.Build == nil || provider.Module != nil {
			continue
		}
		// This fails if the module needs a newer Go that cannot be had.
		if _, err := (command.Command{Args: []string{"go", "list", "-m"}, Dir: provider.Build.Main}).Output(ctx); err != nil {
			e.found(Problem, "go", fmt.Sprintf("%s cannot be built: %v", provider.Name, err), "check go_main, and "+cure)
		}
	}
	return gobuild.Minor(version)
}

func (e *examination) checkTilt(ctx context.Context) {
	const cure = "install Tilt " + minTilt + " or newer, from https://docs.tilt.dev/install"
	output, err := command.New("tilt", "version").Output(ctx)
	version, _, _ := strings.Cut(output, ",")
	switch {
	case err != nil:
		e.found(Problem, "tilt", err.Error(), cure)
	case semver.Compare(version, minTilt) < 0:
		e.found(Problem, "tilt", fmt.Sprintf("the tilt on the PATH says %q", version), cure)
	default:
		e.ok("tilt", "%s", version)
	}
}

func (e *examination) checkEngine(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	containers := engine.Choose(e.plan.Cluster.BuildEngine)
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

func (e *examination) checkDelve(ctx context.Context, goMinor int) {
	path, minor, suits := gobuild.InstalledDelve(ctx, goMinor)
	switch {
	case goMinor == 0:
	case suits:
		e.ok("delve", "1.%d suits Go 1.%d", minor, goMinor)
	case path == "":
		e.ok("delve", "none is installed; 1.%d is built when a debug port needs it", goMinor)
	default:
		e.found(Warning, "delve", fmt.Sprintf("%s is 1.%d, which does not suit Go 1.%d, so another is built for debugging",
			path, minor, goMinor),
			fmt.Sprintf("for your own use, run: go install github.com/go-delve/delve/cmd/dlv@v1.%d", goMinor))
	}
}
