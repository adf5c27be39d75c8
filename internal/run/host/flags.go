package host

import (
	"bytes"
	"context"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// The names under which controllers take the same setting.
var (
	webhookPortFlags = []string{"webhook-port", "webhook-server-port", "webhook-bind-port"}
	certDirFlags     = []string{"webhook-cert-dir", "webhook-cert-path", "webhook-certs-dir", "cert-dir"}
	healthFlags      = []string{"health-addr", "health-probe-bind-address", "health-probe-addr", "health-probe-address", "healthz-addr"}
	profilerFlags    = []string{"profiler-address", "pprof-bind-address", "pprof-addr"}
)

// flags are the names of the flags that a binary takes.
type flags []string

// first returns the first of names that the binary takes, or "".
func (f flags) first(names []string) string {
	for _, name := range names {
		if slices.Contains(f, name) {
			return name
		}
	}
	return ""
}

// LearnFlags asks a provider's new binary for its flags ahead of its start, while Tilt is still noticing it.
func LearnFlags(ctx context.Context, dir workdir.Dir, name string) error {
	_, err := readFlags(ctx, dir, name)
	return err
}

func readFlags(ctx context.Context, dir workdir.Dir, name string) (flags, error) {
	binary, askedPath := dir.Binary(name, true), dir.State(name, "flags-of")
	identity, err := digest.Executable(binary)
	if err != nil {
		return nil, errors.Errorf("%s has not been built yet; wait for Tilt to build it, or run `tilt-prepare build %s`", name, name)
	}
	var known flags
	if asked, _ := os.ReadFile(askedPath); workdir.ReadJSON(dir.HostFlags(name), &known) && string(asked) == identity {
		return known, nil
	}
	helpCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var help bytes.Buffer
	// Many programs exit with 2 after their help. One that ignores the flag must not find the user's cluster.
	_ = command.Command{Args: []string{binary, "--help"}, Dir: dir.State(name), Env: []string{"KUBECONFIG=" + dir.State(name, "no-kubeconfig"), "HOME=" + dir.State(name)}}.Stream(helpCtx, &help)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var shown flags
	for _, match := range regexp.MustCompile(`(?m)^\s+(?:-\w, )?--?([\w.-]+)`).FindAllStringSubmatch(help.String(), -1) {
		shown = append(shown, match[1])
	}
	// A binary that crashes before its help keeps the flags it had, so that its crash is what the user sees.
	if len(shown) > 0 {
		known = shown
	}
	if err := workdir.WriteJSON(dir.HostFlags(name), known, workdir.Public); err != nil {
		return nil, err
	}
	return known, workdir.Write(askedPath, []byte(identity), workdir.Public)
}
