package up

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/clusterctl"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Exec runs a user's command on the folder's loop. A loop that it has to start, it also stops.
type Exec struct {
	*session.Call
	// Timeout bounds the wait for the loop, unless it is 0.
	Timeout time.Duration
	// ArtifactsDir, if it is set, gets what explains the command's run.
	ArtifactsDir string
	// ShowStatus prints a report that is not simply ready.
	ShowStatus func(status.Report)
}

// Run runs the command once the loop is ready, and returns its exit code.
func (e Exec) Run(ctx context.Context, args []string) (code int, err error) {
	run := func(report status.Report) (err error) {
		code, err = e.runCommand(ctx, report, args)
		return err
	}
	if e.ArtifactsDir == "" {
		err = e.withLoop(ctx, run)
		return code, err
	}

	artifacts, err := inspect.BeginArtifacts(e.Call, e.ArtifactsDir)
	if err != nil {
		return 0, errors.Wrap(err, "--artifacts")
	}
	defer artifacts.WriteLogsUnlessDone(ctx)

	err = e.withLoop(ctx, func(report status.Report) error {
		finish, err := artifacts.Watch(ctx)
		if err != nil {
			return errors.Wrap(err, "--artifacts")
		}
		err = run(report)
		finish(err != nil || code != 0)
		return err
	})
	return code, err
}

// runCommand runs the user's command on a loop that is ready.
func (e Exec) runCommand(ctx context.Context, report status.Report, args []string) (code int, err error) {
	scratch, err := os.MkdirTemp("", "tilt-prepare-variables-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)

	variables := testVariables(ctx, e.Call)
	variables["KUBECONFIG"], variables["TILT_PORT"] = report.Kubeconfig, strconv.Itoa(e.Loop.Record().Tilt.Port)
	env, err := command.Environment(variables, scratch, e.Log)
	if err != nil {
		return 0, err
	}
	return command.InForeground(ctx, args, env)
}

// testVariables brings the clusterctl repository up to date, and returns the variables that lead a command to it. Most
// commands have no use for it, so a failure is only a warning.
func testVariables(ctx context.Context, c *session.Call) map[string]string {
	_, options := c.PlanTarget(session.ToUse)
	project, result, err := c.Prepare(ctx, options)
	var variables clusterctl.Variables
	if err == nil {
		variables = clusterctl.VariablesOf(result, project.Settings, &c.Secrets)
		err = clusterctl.Refresh(ctx, project, result, variables)
	}
	if err != nil {
		fmt.Fprintf(c.Log, "Warning: the command gets no configuration for clusterctl or e2e tests, because: %v\n", err)
		return map[string]string{}
	}
	variables.Private["TILT_PREPARE_E2E_CONFIG"] = clusterctl.E2EConfig(project.Dir)
	variables.Private["TILT_PREPARE_CLUSTERCTL_CONFIG"] = clusterctl.ClusterctlConfig(project.Dir)
	return variables.Private
}

// withLoop does some work once the folder's loop is ready.
func (e Exec) withLoop(ctx context.Context, work func(status.Report) error) error {
	release, err := e.Loop.Use(ctx)
	if err != nil {
		return err
	}
	defer release()
	limited, cancel := status.WithTimeout(ctx, e.Timeout)
	defer cancel()

	var report status.Report
	var isOwnLoop bool
	if !e.Loop.Record().Owner().Alive() {
		background, err := Start(e.Call)
		if err != nil {
			return err
		}
		defer background.EndWithThisProcess()()
		defer func() {
			release()
			background.StopOnceUnused(ctx)
		}()

		// If another `exec` was quicker to start one, that loop is used.
		report, err = background.Wait(limited, e.Log)
		if err != nil && !background.WasRefused() {
			return err
		}
		isOwnLoop = err == nil
	}
	if !isOwnLoop {
		if err := e.checkFlagsAgainstLoop(); err != nil {
			return err
		}
		report, err = status.NewObserver(e.Loop).Wait(limited, e.Log, status.Report.IsDecided)
		if err != nil {
			return err
		}
	}

	if report.State != loop.Ready {
		e.ShowStatus(report)
	}
	if !report.IsGreen() {
		return errors.New("the loop is not ready, so the command was not run")
	}
	return work(report)
}

// checkFlagsAgainstLoop fails if the call names another cluster, or other settings, than the running loop has.
func (e Exec) checkFlagsAgainstLoop() error {
	record := e.Loop.Record()
	namesOtherContext := e.Flags.KubeContext != "" && e.Flags.KubeContext != record.Context
	missesEmbedded := e.Flags.Cluster == settings.ClusterEmbedded && record.Context != plan.EmbeddedContext
	missesKind := e.Flags.Cluster == settings.ClusterKind && !strings.HasPrefix(record.Context, kind.Context(""))
	if namesOtherContext || missesEmbedded || missesKind {
		return errors.Errorf("this folder's loop runs on %s; leave out the flag that names another cluster, or "+
			"run `tilt-prepare stop` first", record.Context)
	}

	own, _ := userfile.Find(string(e.Loop.Dir), settings.FileBase) // The loop has given the warnings.
	if given := e.SettingsPath(); given != "" && given != cmp.Or(record.Choices.SettingsFile, own) {
		return errors.Errorf("this folder's loop does not run on %s; leave out --tilt-settings-file, or "+
			"run `tilt-prepare stop` first", given)
	}
	return nil
}
