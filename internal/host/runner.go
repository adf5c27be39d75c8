package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Runner builds, applies and runs one provider.
type Runner struct {
	Plan     *plan.Plan
	Provider *plan.Provider
	Log      io.Writer
	// Secrets are masked in what the controller prints. Those that the controller is given are added.
	Secrets *redact.Secrets
	// Step is told how the build or the controller stands.
	Step *loop.Reporter
	// Prepare returns a fresh plan, in which the provider still has a controller on the host.
	Prepare func(context.Context) (*plan.Plan, error)
}

func (r *Runner) dir() workdir.Dir { return workdir.Dir(r.Plan.Dir) }

func (r *Runner) loop() loop.Loop { return loop.Of(r.dir()) }

// root returns the folder that stands for the container's file system.
func (r *Runner) root() string { return r.dir().State(r.Provider.Name, "root") }

// certDir returns the folder of the certificate for the controller's webhooks.
func (r *Runner) certDir() string { return filepath.Join(r.root(), workload.DefaultCertDir) }

// delvePath returns the link to the Delve that the controller runs under.
func (r *Runner) delvePath() string { return r.dir().State(r.Provider.Name, supervisor.DelveFile) }

// Build compiles the provider for this machine. Changed CRDs are left to Run, which applies them before it starts the
// new binary.
func (r *Runner) Build(ctx context.Context) error {
	builder := build.Builder{
		Dir: r.dir(), Provider: r.Provider, Others: r.Plan.Providers, Platform: build.HostPlatform, Log: r.Log, Step: r.Step,
	}
	e, err := endpoint.Read(r.Plan, r.lastGood(), r.Log)
	if err != nil {
		return err
	}
	if e != nil {
		builder.Overlay = func(recorded compile.Sources) (map[string][]byte, error) {
			return e.Overlay(ctx, recorded, r.certDir(), r.loop().RunsController(r.Provider.Name))
		}
	}

	// The first compile takes minutes, and the user can use them.
	if _, err := os.Stat(r.dir().HostBinary(r.Provider.Name)); err != nil && r.Provider.Module == nil {
		for _, found := range append(endpoint.Clashes(r.Plan), Differences(r.Plan, r.Provider)...) {
			fmt.Fprintln(r.Log, "Warning:", found)
		}
	}

	return builder.Run(ctx, func() error {
		if err := r.linkDelve(ctx, builder); err != nil {
			return err
		}
		err := builder.Install(r.dir().HostBinary(r.Provider.Name), build.ByLink)
		if err != nil || r.loop().RunsController(r.Provider.Name) {
			return err // A controller that is running notices a new binary by itself.
		}

		// Applying needs the flags, and asking now spares the start the wait.
		if e != nil {
			_, err = endpoint.ReadHelp(ctx, r.dir(), r.lastGood(), e.Container.Args)
		}
		return err
	})
}

// linkDelve points delvePath at the user's own Delve if it suits the binary, else at one that is built here.
// It is a link because a copy might not find the libraries or the signature that the installed one has.
func (r *Runner) linkDelve(ctx context.Context, builder build.Builder) error {
	if r.Provider.Debug.Port == 0 {
		return os.RemoveAll(r.delvePath())
	}
	goMinor, err := builder.GoMinor()
	if err != nil {
		return err
	}
	delve, _, problem := build.InstalledDelve(ctx, goMinor)
	if problem != nil {
		delve, err = builder.Delve(ctx)
		if err != nil {
			return err
		}
	}
	return files.Link(delve, r.delvePath())
}
