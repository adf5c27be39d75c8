// Package up runs Tilt on a management cluster that it first makes sure of. It is `tilt-prepare up`.
package up

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/cli/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/run"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// firstDebugPort is where the ports of --debug start.
const firstDebugPort = 30000

// Up is one run of the command.
type Up struct {
	// Options say what to prepare. Their Choices hold the command's flags.
	Options prepare.Options
	// Debug gives each of the repo's own providers a debug port.
	Debug bool
	// KubeContext, if it is set, is a cluster of the user's to run on as it is.
	KubeContext string
	// TiltArgs are added to `tilt up`.
	TiltArgs []string
	Log      io.Writer
	// Prepare prepares, and learns which values Log must mask.
	Prepare func(context.Context, prepare.Options) (*prepare.Project, *plan.Plan, error)
}

// Run returns when Tilt has ended, and all that was started has too.
func (u *Up) Run(ctx context.Context) (err error) {
	if _, err := exec.LookPath("tilt"); err != nil {
		return &finding.Finding{Message: "tilt is not on the PATH", Cure: "install it, from https://docs.tilt.dev/install"}
	}
	project, err := prepare.OpenSettings(u.Options)
	if err != nil {
		return err
	}
	dir := project.Dir
	if files.IsLocked(dir.UpLock()) {
		return &finding.Finding{Message: "`tilt-prepare up` is already running in this folder", Cure: "stop that first"}
	}
	if err := u.choose(ctx, project); err != nil {
		return err
	}
	if err := dir.Create(); err != nil {
		return err
	}
	unlock, err := files.Lock(ctx, dir.UpLock(), "another `tilt-prepare up`")
	if err != nil {
		return err
	}
	defer unlock()
	if err := files.WriteJSON(dir.UpFile(), u.Options.Choices, files.Public); err != nil {
		return err
	}
	project, result, err := u.prepareAndDownload(ctx)
	if err != nil {
		return err
	}
	target, release, err := u.ensureCluster(ctx, project)
	defer func() { err = stderrors.Join(err, release()) }()
	if err != nil {
		return err
	}
	u.printDirections(result, target)
	return u.runTilt(ctx, result, target)
}

// choose completes the choices: the cluster, what to run where there are no settings, and the debug ports.
func (u *Up) choose(ctx context.Context, project *prepare.Project) (err error) {
	choices := &u.Options.Choices
	if choices.Cluster == settings.ClusterEmbedded && u.KubeContext != "" {
		return errors.New("--cluster embedded and --kube-context each name a cluster; pass one of them")
	}
	if project.Settings.Path == "" && project.Settings.DefaultsPath == "" {
		if u.KubeContext == "" {
			choices.Cluster = cmp.Or(choices.Cluster, settings.ClusterEmbedded)
		}
		if choices.Guess, err = scaffold.Guess(ctx, string(project.Dir), u.Log); err != nil {
			return err
		}
		if choices.Guess != nil {
			fmt.Fprintf(u.Log, "There are no settings, so this runs %s. `tilt-prepare init` writes some to edit.\n",
				strings.Join(choices.Guess.Enable, ", "))
		}
	}
	// The settings may change while Tilt runs, but its cluster cannot.
	choices.Cluster = cmp.Or(choices.Cluster, project.Settings.ManagementCluster, settings.ClusterKind)
	if u.KubeContext != "" {
		choices.Cluster = settings.ClusterKind
	}
	if !u.Debug {
		return nil
	}
	if project, err = prepare.Open(u.Options); err != nil {
		return err
	}
	choices.DebugPorts = debugPorts(project)
	return nil
}

// debugPorts returns a free port for each of the repo's own providers that has none. In a folder with no provider of
// its own, those are the ones that are not Cluster API's.
func debugPorts(project *prepare.Project) map[string]int {
	var own, others []string
	var reserved []int
	for _, definition := range project.Catalog.Enabled {
		debug := project.Settings.Debug[definition.Name]
		reserved = append(reserved, debug.Port, debug.MetricsPort, debug.ProfilerPort)
		switch {
		case definition.Config.Image == "" && !definition.BuiltIn:
		case files.IsWithin(definition.Context, string(project.Dir)) && definition.Module == nil:
			own = append(own, definition.Name)
		case !definition.BuiltIn:
			others = append(others, definition.Name)
		}
	}
	if len(own) == 0 {
		own = others
	}
	chosen := map[string]int{}
	for _, name := range own {
		if project.Settings.Debug[name].Port == 0 {
			chosen[name] = ports.Free(firstDebugPort, 1000, "", reserved)
			reserved = append(reserved, chosen[name])
		}
	}
	return chosen
}

// prepareAndDownload fetches Cluster API's module before anything slow starts, so that a version that cannot be had
// is known at once, and Tilt loads only once.
func (u *Up) prepareAndDownload(ctx context.Context) (*prepare.Project, *plan.Plan, error) {
	u.Options.KeepOutputs = true // Tilt's load runs the variables' commands.
	project, result, err := u.Prepare(ctx, u.Options)
	awaitsModule := func(p plan.Provider) bool { return p.Module != nil && len(p.Downloads) > 0 }
	if err != nil || !slices.ContainsFunc(result.Providers, awaitsModule) {
		return project, result, err
	}
	if err := (&run.Session{Plan: result, Settings: project.Settings, Log: u.Log}).Download(ctx); err != nil {
		return nil, nil, err
	}
	return u.Prepare(ctx, u.Options)
}

// printDirections says how to reach the cluster and the debuggers.
func (u *Up) printDirections(result *plan.Plan, target target) {
	fmt.Fprintln(u.Log)
	if target.kubeconfig != "" {
		fmt.Fprintf(u.Log, "To use kubectl in another terminal:\n  export KUBECONFIG=%s\n", shellquote.Join(target.kubeconfig))
	}
	debugging := false
	for _, provider := range result.Providers {
		if port := provider.Debug.Port; port != 0 && provider.Build != nil {
			fmt.Fprintf(u.Log, "To debug %s, once it is ready:\n  dlv connect 127.0.0.1:%d\n", provider.Name, port)
			debugging = true
		}
	}
	if debugging {
		fmt.Fprintln(u.Log, "For VS Code and GoLand:\n  tilt-prepare attach-config")
	} else if u.Debug {
		fmt.Fprintln(u.Log, "Warning: --debug has no effect, since no enabled provider of yours is built from source.")
	}
	fmt.Fprint(u.Log, "Ctrl-C stops Tilt, and keeps the cluster's objects.\n\n")
}
