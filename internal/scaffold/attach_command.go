package scaffold

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// AttachCommand returns the command that attaches a terminal on a platform to a provider. Unless the user has a Delve that
// suits, it names the one that the provider's build leaves.
func AttachCommand(ctx context.Context, p *plan.Plan, provider *plan.Provider, platform build.Platform) string {
	// The build reports a Go that is missing, and fetches a newer one if go.mod asks for it.
	goVersion, _ := command.Command{Args: []string{"go", "env", "GOVERSION"}, Env: []string{"GOTOOLCHAIN=local"}}.Output(ctx)
	goMinor, dir := build.Minor(goVersion), workdir.Dir(p.Dir)

	var delve []string
	switch _, _, problem := build.InstalledDelve(ctx, goMinor); {
	case problem == nil:
		delve = []string{"dlv"}
	case provider.OnHost():
		delve = []string{dir.State(provider.Name, supervisor.DelveFile)}
	case platform.OS == "linux":
		delve = []string{filepath.Join(dir.ImageContext(provider.Name), supervisor.DelveFile)}
	default:
		// The one for a pod does not run here.
		delve = []string{"go", "run", build.DelvePackage(goMinor)}
	}
	return fmt.Sprintf("%s connect 127.0.0.1:%d", shellquote.Join(delve...), provider.Debug.Port)
}
