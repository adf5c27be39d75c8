package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"

	"github.com/mattn/go-isatty"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// app holds what all commands share.
type app struct {
	session.Call
	// called is the command that runs, and output is the format that it prints.
	called *cobra.Command
	output string

	// out escapes control codes, as the call's log does. raw is standard output for data that must stay whole, and for
	// our own colours.
	out    *redact.TextWriter
	raw    io.Writer
	colour bool
}

// failure is an error at run time, which exits with 1. Any other error is one of usage, and exits with 2.
type failure struct{ error }

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit status ", int(e)) }

// Main runs the command line, and returns the exit code.
func Main() int {
	a, ctx := &app{raw: os.Stdout}, command.UntilSignal(context.Background())

	a.Guess = scaffold.GuessUnlessSet

	// A Tilt that is killed cannot end the commands of its resources.
	a.takeTiltVariables()
	if a.Resource != "" {
		var cancel context.CancelFunc
		ctx, cancel = command.UntilParentEnds(ctx)
		defer cancel()
		outliveReader()
	}

	// kustomize makes much short-lived garbage. This takes a sixth off a rebuild, for about 15 MiB.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}

	a.colour = isatty.IsTerminal(os.Stdout.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	a.out, a.Log = &redact.TextWriter{To: os.Stdout}, &redact.TextWriter{To: os.Stderr}
	if isatty.IsTerminal(os.Stderr.Fd()) && os.Getenv("TERM") != "dumb" {
		terminal := &progress.Terminal{To: os.Stderr}
		a.Log.To, ctx = terminal, progress.WithTerminal(ctx, terminal)
	}

	credentials.AddEnvironment(&a.Secrets)
	ctx = files.WithWaitLog(redact.WithSecrets(ctx, &a.Secrets), a.Log)
	called, err := a.rootCommand().ExecuteContextC(ctx)
	var code exitCode
	switch {
	case err == nil, errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil:
		fmt.Fprintln(a.Log, "Stopped.")
		return exitInterrupted
	case errors.As(err, new(failure)):
		fmt.Fprintln(a.Log, "Error:", err)
		return exitFailed
	}
	fmt.Fprintf(a.Log, "Error: %v\nSee `%s --help`.\n", err, called.CommandPath())
	return exitUsage
}

// takeTiltVariables reads what Tilt tells a command, and keeps it from the command's own commands. A hook that calls this
// program would otherwise be taken for a second Tilt.
func (a *app) takeTiltVariables() {
	const resource, digest, tiltPID = "TILT_PREPARE_RESOURCE", "TILT_PREPARE_DIGEST", "TILT_PREPARE_TILT_PID"
	a.Resource = os.Getenv(resource)
	if value, isSet := os.LookupEnv(digest); isSet && a.Resource != "" {
		a.Digest = &value
	}

	// Only a load is told, since Tilt starts a resource's command with no other process between.
	told, _ := strconv.Atoi(os.Getenv(tiltPID)) // It is 0 if it is not set.
	a.TiltPID = cmp.Or(told, os.Getppid())

	for _, name := range []string{resource, digest, tiltPID} {
		_ = os.Unsetenv(name) // It fails only for an invalid name.
	}
}

// outliveReader keeps the process alive when its output leads nowhere any more, so that it can still clean up.
func outliveReader() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func (a *app) rootCommand() *cobra.Command {
	// With no command, the program prepares.
	root := a.prepareCommand()
	root.Use, root.Version = "tilt-prepare", ownVersion()
	root.Long = "tilt-prepare runs your Cluster API provider on a local cluster, and restarts it on each save.\n" +
		"To begin, run `tilt-prepare up --debug` in the provider's repo. With no command, it only renders the manifests."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Args = rejectUnknownCommand
	root.PersistentPreRunE = a.checkFlags

	// The groups are the headings of the help.
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Running:", []*cobra.Command{a.upCommand(), a.statusCommand(), a.execCommand(), a.stopCommand()}},
		{"Setting up:", []*cobra.Command{
			a.initCommand(), a.clusterCommand(), a.attachCommand(), a.clusterctlRepoCommand(), a.cacheCommand(),
		}},
		{"Workload clusters:", []*cobra.Command{a.templateCommand(), a.kubeconfigCommand()}},
		{"Finding faults:", []*cobra.Command{
			a.whyCommand(), a.logsCommand(), a.checkCommand(), a.exerciseCommand(),
			a.doctorCommand(), a.explainCommand(), a.versionCommand(),
		}},
		{"Run by Tilt:", []*cobra.Command{
			a.prepareCommand(), a.tiltfileCommand(), a.downloadCommand(), a.buildCommand(),
			a.imageCommand(), a.applyCommand(), a.runCommand(), a.deleteCommand(), a.watchCommand(), a.addTemplatesCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, subcommand := range group.commands {
			subcommand.GroupID = group.title
			root.AddCommand(subcommand)
		}
	}
	return root
}

// rejectUnknownCommand refuses an argument that is not one of the command's subcommands.
func rejectUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var subcommands []string
	for _, subcommand := range cmd.Commands() {
		subcommands = append(subcommands, subcommand.Name())
	}
	return errors.Errorf("%q is not a command; %s", args[0], userfile.Suggest(args[0], subcommands))
}

// parent returns a command that only holds commands.
func parent(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: rejectUnknownCommand}
	cmd.RunE = func(*cobra.Command, []string) error { return errors.New("a command is missing") }
	for _, subcommand := range subcommands {
		cmd.AddCommand(subcommand)
		cmd.Example += subcommand.Example + "\n"
	}
	return cmd
}

// work is a command's work in the working directory. Its errors exit with 1 rather than 2.
func (a *app) work(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		a.Loop, err = loop.Current()
		if err == nil {
			a.followLoopAbove()
			a.Secrets.Follow(a.Loop.Dir.Fingerprints())
			a.Secrets.Follow(a.Loop.ClusterSecrets().Path)
			a.Deploys = slices.Contains([]string{"apply", "delete", "run"}, a.called.Name())
			err = run(cmd.Context(), args)
			a.StandInForWatcher()
		}
		if err == nil || errors.As(err, new(session.UsageError)) || errors.As(err, new(exitCode)) {
			return err
		}
		return failure{err}
	}
}

// followLoopAbove makes a command in a subfolder act on the loop that runs above it. That is not for the commands that
// make the working directory a project, nor for those that name their settings or that Tilt runs.
func (a *app) followLoopAbove() {
	makesProject := a.called.Name() == "up" || a.called.Name() == "init"
	isFromTilt := a.Resource != "" || a.output == "tilt"
	if makesProject || isFromTilt || a.Flags.SettingsFile != "" {
		return
	}
	if above, isFound := a.Loop.RunningAbove(); isFound {
		a.Loop = above
		fmt.Fprintf(a.Log, "Using the loop in %s.\n", above.Dir)
	}
}
