package up

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/doctor"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Up is one run of the command.
type Up struct {
	*session.Call
	// Debug gives each of the repo's own providers a debug port.
	Debug bool
	// TiltArgs are added to `tilt up`.
	TiltArgs []string
	// TiltLog takes Tilt's output in the background. If it is nil, Tilt has the terminal.
	TiltLog io.Writer

	// target is the cluster, with the choices so far.
	target session.Target
}

// options returns what to prepare.
func (u *Up) options() prepare.Options {
	choices := u.target.Choices
	// Tilt's load runs the variables' commands.
	return prepare.Options{Dir: string(u.Loop.Dir), SettingsFile: choices.SettingsFile, Choices: choices, KeepOutputs: true}
}

// Run returns when Tilt has ended, and all that was started has too.
func (u *Up) Run(ctx context.Context) (err error) {
	if _, err := exec.LookPath("tilt"); err != nil {
		return &finding.Finding{Message: "tilt is not on the PATH", Cure: "install it, from https://docs.tilt.dev/install"}
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}

	if err := u.Loop.FollowMove(ctx, u.Log); err != nil {
		return err
	}

	// The last `up` may have been killed along with its watchdog.
	release, err := u.Loop.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	if u.Loop.Record().Up.PID != 0 {
		if err := endTilt(ctx, u.Loop); err != nil {
			return err
		}
	}

	if err := u.begin(ctx); err != nil {
		return err
	}
	defer command.IfKilled(binary, "stop", "--"+LeftInFlag+"="+string(u.Loop.Dir))()
	defer func() { err = stderrors.Join(err, cleanUp(context.WithoutCancel(ctx), u.Loop, u.Log)) }()

	ctx, cancel := u.untilFolderGoes(ctx)
	defer cancel()
	err = u.start(ctx, binary)
	if cause := context.Cause(ctx); errors.As(cause, new(*finding.Finding)) {
		return cause
	}
	return err
}

// start prepares, makes sure of the cluster, and runs Tilt.
func (u *Up) start(ctx context.Context, binary string) error {
	if err := u.ReserveDebugPorts(ctx); err != nil {
		return err
	}
	u.target.Choices = u.Loop.Record().Choices

	project, result, err := u.prepareAndDownload(ctx)
	if err != nil {
		return err
	}

	if err := setPhase(ctx, u.Loop, "starting the management cluster"); err != nil {
		return err
	}
	kubeconfig, err := u.ensureClusterWhileBuilding(ctx, project.Settings, result)
	if err != nil {
		return err
	}
	if err := u.remember(); err != nil {
		return err
	}

	u.printDirections(ctx, result, kubeconfig)
	return live.Launch{
		Loop: u.Loop, Binary: binary, SettingsFile: u.target.Choices.SettingsFile,
		KubeContext: u.target.Context, Kubeconfig: kubeconfig, Args: u.TiltArgs, Log: u.TiltLog,
	}.Run(ctx)
}

func setPhase(ctx context.Context, l loop.Loop, phase string) error {
	return l.Update(ctx, func(record *loop.Record) error {
		record.Phase = phase
		return nil
	})
}

// untilFolderGoes returns a context that ends, with a finding as its cause, when the working directory is moved or
// deleted. Tilt knows the folder only by its path.
func (u *Up) untilFolderGoes(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	path := string(u.Loop.Dir)
	was, _ := os.Stat(path)
	go wait.UntilWithContext(ctx, func(context.Context) {
		now, err := os.Stat(path)
		isAnother := err == nil && !os.SameFile(was, now)
		if isAnother || errors.Is(err, fs.ErrNotExist) {
			cancel(&finding.Finding{
				Message: path + " was moved or deleted, so its loop has ended",
				Cure:    "run `tilt-prepare up` where the folder is now, which finds the cluster's objects again",
			})
		}
	}, time.Second)
	return ctx, func() { cancel(nil) }
}

// prepareAndDownload fetches Cluster API's module before anything slow starts, so that a version that cannot be had
// is known at once, and Tilt loads only once.
func (u *Up) prepareAndDownload(ctx context.Context) (*prepare.Project, *plan.Plan, error) {
	project, result, err := u.Prepare(ctx, u.options())
	if err != nil {
		return nil, nil, err
	}
	if err := u.tellWhatIsKnown(result); err != nil {
		return nil, nil, err
	}

	u.tellWhatComes(result)

	awaitsModule := func(p plan.Provider) bool { return p.Module != nil && len(p.Downloads) > 0 }
	if !slices.ContainsFunc(result.Providers, awaitsModule) {
		return project, result, nil
	}

	if err := (&session.Session{Plan: result, Settings: project.Settings, Log: u.Log}).Download(ctx); err != nil {
		return nil, nil, err
	}
	return u.Prepare(ctx, u.options())
}

// tellWhatIsKnown warns of what the plan shows to be wrong, which Tilt would tell only once the cluster runs. It fails
// if the loop would have nothing of the repo's own to run.
func (u *Up) tellWhatIsKnown(result *plan.Plan) error {
	report := doctor.Preflight(result)
	if report.HasNothingToRun {
		var failures []error
		for _, failure := range report.Failures {
			failures = append(failures, failure)
		}
		return stderrors.Join(failures...)
	}

	for _, failure := range report.Failures {
		fmt.Fprintln(u.Log, "Warning:", failure)
	}
	for _, warning := range slices.Concat(report.Warnings, report.OnHost, endpoint.Clashes(result), report.Unset) {
		fmt.Fprintln(u.Log, "Warning:", warning)
	}
	return nil
}

// printDirections says how to reach the cluster and the debuggers.
func (u *Up) printDirections(ctx context.Context, result *plan.Plan, kubeconfig string) {
	fmt.Fprintln(u.Log)
	if kubeconfig != "" {
		fmt.Fprintf(u.Log, "To use kubectl in another terminal:\n  export KUBECONFIG=%s\n", shellquote.Join(kubeconfig))
	}

	debugging := false
	for _, provider := range result.Providers {
		if provider.Debug.Port != 0 && provider.Build != nil {
			fmt.Fprintf(u.Log, "To debug %s, once it is ready:\n  %s\n", provider.Name, scaffold.AttachCommand(ctx, result, &provider, build.HostPlatform))
			debugging = true
		}
	}
	if debugging {
		fmt.Fprintln(u.Log, "For VS Code and GoLand:\n  tilt-prepare attach-config")
	} else if u.Debug {
		fmt.Fprintln(u.Log, "Warning: --debug has no effect, since no enabled provider of yours is built from source.")
	}

	if u.TiltLog == nil {
		fmt.Fprintln(u.Log, "Ctrl-C stops Tilt, and keeps the cluster's objects.")
	}
	fmt.Fprintln(u.Log)
}
