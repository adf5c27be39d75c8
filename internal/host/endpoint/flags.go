package endpoint

import (
	"context"
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// The names under which controllers take the same setting.
var (
	webhookPortFlags = []string{"webhook-port", "webhook-server-port", "webhook-bind-port"}
	certDirFlags     = []string{"webhook-cert-dir", "webhook-cert-path", "webhook-certs-dir", "cert-dir"}
	healthFlags      = []string{
		"health-addr", "health-probe-bind-address", "health-probe-addr", "health-probe-address", "healthz-addr",
	}
)

// storedHelp is what a binary last showed.
type storedHelp struct {
	supervisor.Help
	// Binary identifies the one that was asked, with the words that may have named a subcommand.
	Binary string `json:"binary"`
}

// lastHelp returns that of a provider's latest binary that has shown any flags. It is empty before the first build.
func lastHelp(dir workdir.Dir, name string) (known storedHelp) {
	files.ReadJSON(dir.HostHelp(name), &known)
	return known
}

// ReadHelp returns the flags that a provider's binary takes along with its container's arguments. It asks each binary
// only until that has shown some.
func ReadHelp(ctx context.Context, dir workdir.Dir, provider *plan.Provider, args []string) (supervisor.Help, error) {
	name := provider.Name
	binary, known := dir.HostBinary(name), lastHelp(dir, name)
	identity, err := digest.Executable(binary)
	if err != nil {
		build := shellquote.Join("tilt-prepare", "build", name)
		return known.Help, errors.Errorf("%s has not been built yet; wait for Tilt to build it, or run `%s`", name, build)
	}
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return workload.FlagName(arg) != "" })
	identity = digest.Of(identity, words)
	if known.Binary == identity {
		return known.Help, nil
	}

	home, err := podenv.MakeHome(dir.State(name))
	if err != nil {
		return known.Help, err
	}
	variables, err := podenv.ShellVariablesFor(provider.Controller)
	if err != nil {
		return known.Help, err
	}
	// What runs for --help must not count as covered.
	delete(variables, "GOCOVERDIR")

	mention := files.MentionWait(ctx, func() string { return name + " to answer --help" })
	shown := supervisor.ReadHelp(ctx, binary, args, home, variables.List())
	mention.Stop()

	// A binary that is slow or crashes before its help keeps the flags it had, so that its crash is what the user sees.
	if ctx.Err() != nil || len(shown.Flags) == 0 {
		return known.Help, ctx.Err()
	}
	return shown, files.WriteJSON(dir.HostHelp(name), storedHelp{shown, identity}, files.Public)
}
