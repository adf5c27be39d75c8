package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/clusterctl"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// exitNotFound is the shell's exit code for a command that is not there.
const exitNotFound = 127

func (a *app) execCommand() *cobra.Command {
	var timeout time.Duration
	var artifactsDir string
	cmd := &cobra.Command{
		Use:   "exec -- COMMAND [ARGUMENT...]",
		Short: "Run a command once the loop is ready, starting and stopping the loop if none runs",
		Long: `exec runs a command once the loop is ready, and exits with the command's exit code.

If no loop runs in this folder, it starts one as up does, and stops it afterwards. The command gets KUBECONFIG for the
management cluster, TILT_PORT, and the paths of two configurations: TILT_PREPARE_E2E_CONFIG for Cluster API's e2e
framework, and TILT_PREPARE_CLUSTERCTL_CONFIG for clusterctl.`,
		Example: `  tilt-prepare exec -- go test ./test/e2e
  tilt-prepare exec --timeout 20m -- kubectl get clusters`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.work(func(ctx context.Context, args []string) error {
			// A mistyped command should not cost the start of a loop.
			if _, err := exec.LookPath(args[0]); err != nil {
				fmt.Fprintln(a.log, "Error:", err)
				return exitCode(exitNotFound)
			}
			run := func(report status.Report) error { return a.runOnLoop(ctx, report, args) }
			if artifactsDir != "" {
				return a.withArtifacts(ctx, artifactsDir, timeout, run)
			}
			return a.withLoop(ctx, timeout, run)
		}),
	}

	cmd.Flags().SetInterspersed(false)
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "how long to wait for the loop, not for the command (default: no limit)")
	cmd.Flags().StringVar(&artifactsDir, "artifacts", "", "folder for the controllers' logs, check's findings and, after a failure, why")
	return cmd
}

// runOnLoop runs the user's command on a loop that is ready, and returns its exit code.
func (a *app) runOnLoop(ctx context.Context, report status.Report, args []string) error {
	scratch, err := os.MkdirTemp("", "tilt-prepare-variables-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	variables := a.testVariables(ctx)
	variables["KUBECONFIG"], variables["TILT_PORT"] = report.Kubeconfig, strconv.Itoa(a.loop.Record().Tilt.Port)
	env, err := command.Environment(variables, scratch, a.log)
	if err != nil {
		return err
	}
	code, err := command.InForeground(ctx, args, env)
	return cmp.Or(err, error(exitCode(code)))
}

// testVariables brings the clusterctl repository up to date, and returns the variables that lead a command to it. Most
// commands have no use for it, so a failure is only a warning.
func (a *app) testVariables(ctx context.Context) map[string]string {
	project, result, err := a.prepare(ctx, a.verbTarget().options)
	var variables clusterctl.Variables
	if err == nil {
		variables = clusterctl.VariablesOf(result, project.Settings, &a.secrets)
		err = clusterctl.Refresh(ctx, project, result, variables)
	}
	if err != nil {
		fmt.Fprintf(a.log, "Warning: the command gets no configuration for clusterctl or e2e tests, because: %v\n", err)
		return map[string]string{}
	}
	variables.Private["TILT_PREPARE_E2E_CONFIG"] = clusterctl.E2EConfig(project.Dir)
	variables.Private["TILT_PREPARE_CLUSTERCTL_CONFIG"] = clusterctl.ClusterctlConfig(project.Dir)
	return variables.Private
}

// withLoop does some work once the folder's loop is ready. A loop that it has to start, it also stops.
func (a *app) withLoop(ctx context.Context, timeout time.Duration, work func(status.Report) error) error {
	release, err := a.loop.Use(ctx)
	if err != nil {
		return err
	}
	defer release()
	limited, cancel := withOptionalTimeout(ctx, timeout)
	defer cancel()

	var report status.Report
	if !a.loop.Record().Owner().Alive() {
		background, err := up.Start(a.loop, a.clusterFlags(), a.log)
		if err != nil {
			return err
		}
		defer background.EndWithThisProcess()()
		defer func() {
			release()
			background.StopOnceUnused(ctx)
		}()

		// If another `exec` was quicker to start one, that loop is used.
		if report, err = background.Wait(limited, a.judge(), a.log); err != nil && !background.WasRefused() {
			return err
		}
	}
	if report.State == "" {
		if err := a.checkFlagsAgainstLoop(); err != nil {
			return err
		}
		if report, err = a.judge().Wait(limited, a.log, status.Report.IsDecided); err != nil {
			return err
		}
	}

	// Standard output is the command's.
	if report.State != loop.Ready {
		fmt.Fprint(a.log, a.statusText(report))
	}
	if !report.IsGreen() {
		return errors.New("the loop is not ready, so the command was not run")
	}
	return work(report)
}

// checkFlagsAgainstLoop fails if the call names another cluster, or other settings, than the running loop has.
func (a *app) checkFlagsAgainstLoop() error {
	record := a.loop.Record()
	isEmbedded := record.Context == plan.EmbeddedContext
	if a.kubeContext != "" && a.kubeContext != record.Context || a.cluster == settings.ClusterEmbedded && !isEmbedded ||
		a.cluster == settings.ClusterKind && !strings.HasPrefix(record.Context, kind.Context("")) {
		return errors.Errorf("this folder's loop runs on %s; leave out the flag that names another cluster, or "+
			"run `tilt-prepare stop` first", record.Context)
	}

	own, _ := userfile.Find(string(a.loop.Dir), settings.FileBase)
	if given := a.absoluteSettingsFile(); given != "" && given != cmp.Or(record.Choices.SettingsFile, own) {
		return errors.Errorf("this folder's loop does not run on %s; leave out --%s, or run `tilt-prepare stop` first",
			given, settingsFlag)
	}
	return nil
}
