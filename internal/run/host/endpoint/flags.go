package endpoint

import (
	"context"
	"os"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// The names under which controllers take the same setting.
var (
	webhookPortFlags = []string{"webhook-port", "webhook-server-port", "webhook-bind-port"}
	certDirFlags     = []string{"webhook-cert-dir", "webhook-cert-path", "webhook-certs-dir", "cert-dir"}
	healthFlags      = []string{
		"health-addr", "health-probe-bind-address", "health-probe-addr", "health-probe-address", "healthz-addr",
	}
)

// ReadFlags returns the flags of a provider's binary. It asks each binary only until that has shown some.
func ReadFlags(ctx context.Context, dir workdir.Dir, name string) (supervisor.Flags, error) {
	binary, askedPath := dir.HostBinary(name), dir.State(name, "flags-of")
	identity, err := digest.Executable(binary)
	if err != nil {
		const cure = "wait for Tilt to build it, or run `tilt-prepare build %[1]s`"
		return nil, errors.Errorf("%s has not been built yet; "+cure, name)
	}

	var known supervisor.Flags
	if asked, _ := os.ReadFile(askedPath); files.ReadJSON(dir.HostFlags(name), &known) && string(asked) == identity {
		return known, nil
	}

	mention := files.MentionWait(ctx, func() string { return name + " to answer --help" })
	shown := supervisor.ReadFlags(ctx, binary, dir.State(name))
	mention.Stop()

	// A binary that is slow or crashes before its help keeps the flags it had, so that its crash is what the user sees.
	if ctx.Err() != nil || len(shown) == 0 {
		return known, ctx.Err()
	}
	if err := files.WriteJSON(dir.HostFlags(name), shown, files.Public); err != nil {
		return nil, err
	}
	return shown, files.Write(askedPath, []byte(identity), files.Public)
}
