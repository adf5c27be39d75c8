// Package cli is the command line. It only wires flags to the other packages.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/mattn/go-isatty"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/model/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/version"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// The exit codes.
const (
	exitFailed      = 1
	exitWrongCall   = 2
	exitInterrupted = 130
)

// app holds what all verbs share.
type app struct {
	settingsFile, kubeContext, cluster, output string

	secrets redact.Secrets
	// out and log mask secrets. raw is standard output for data that must stay whole.
	out, log *redact.Writer
	raw      io.Writer
	colour   bool
}

// failure is an error of the work. Any other error is one of the call.
type failure struct{ error }

// wrongCall is an error of the call that is only found once the work has begun.
type wrongCall struct{ error }

// Main runs the command line, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C then ends the process at once.
	context.AfterFunc(ctx, stop)

	// A Tilt that is killed cannot end the commands of its resources.
	if os.Getenv("TILT_PREPARE_RESOURCE") != "" {
		var cancel context.CancelFunc
		ctx, cancel = command.UntilParentEnds(ctx)
		defer cancel()
		// Their output then leads nowhere, which must not kill them before they have cleaned up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}

	// kustomize makes much short-lived garbage. This takes a sixth off a rebuild, for about 15 MiB.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}

	a := &app{raw: os.Stdout}
	a.colour = isatty.IsTerminal(os.Stdout.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	a.out = &redact.Writer{Secrets: &a.secrets, To: os.Stdout}
	a.log = &redact.Writer{Secrets: &a.secrets, To: os.Stderr}
	defer a.log.Flush()
	defer a.out.Flush()

	credentials.AddEnvironment(&a.secrets)
	called, err := a.rootCommand().ExecuteContextC(files.WithWaitLog(ctx, a.log))
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(a.log, "Stopped.")
		return exitInterrupted
	case errors.As(err, new(failure)):
		fmt.Fprintln(a.log, "Error:", err)
		return exitFailed
	}
	fmt.Fprintf(a.log, "Error: %v\nSee `%s --help`.\n", err, called.CommandPath())
	return exitWrongCall
}

func (a *app) rootCommand() *cobra.Command {
	root := a.prepareCommand()
	root.Use, root.Version = "tilt-prepare", version.Own()
	root.Long = "tilt-prepare prepares Cluster API providers for `tilt up`, and runs the steps that Tilt asks for.\n" +
		"With no verb it prepares."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Args = rejectUnknownVerb
	flags := root.PersistentFlags()
	flags.StringVar(&a.settingsFile, "tilt-settings-file", "",
		"settings file (default: tilt-settings.yaml, .yml or .json here)")
	flags.StringVar(&a.kubeContext, "kube-context", "", "kube context (default: the current one)")
	flags.StringVar(&a.cluster, "cluster", "", "kind or embedded (default: management_cluster in the settings)")
	flags.StringVarP(&a.output, "output", "o", "text", "text or json")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if a.output != "text" && a.output != "json" && (a.output != "tilt" || cmd != root) {
			return errors.Errorf("--output cannot be %q; use text or json", a.output)
		}
		if a.cluster != "" && a.cluster != settings.ClusterKind && a.cluster != settings.ClusterEmbedded {
			return errors.Errorf("--cluster cannot be %q; use kind or embedded", a.cluster)
		}
		return nil
	}
	for name, values := range map[string][]string{"output": {"text", "json"}, "cluster": {"kind", "embedded"}} {
		_ = root.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Running:", []*cobra.Command{a.upCommand()}},
		{"Setting up:", []*cobra.Command{
			a.initCommand(), a.clusterCommand(), a.attachCommand(), a.clusterctlRepoCommand(),
		}},
		{"Workload clusters:", []*cobra.Command{a.templateCommand(), a.kubeconfigCommand()}},
		{"Finding out:", []*cobra.Command{a.doctorCommand(), a.explainCommand(), a.versionCommand()}},
		{"Run by Tilt:", []*cobra.Command{
			a.prepareCommand(), a.tiltfileCommand(), a.downloadCommand(), a.buildCommand(),
			a.imageCommand(), a.applyCommand(), a.runCommand(), a.deleteCommand(), a.watchCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, verb := range group.commands {
			verb.GroupID = group.title
			root.AddCommand(verb)
		}
	}
	return root
}

// rejectUnknownVerb refuses an argument that is not one of the command's verbs.
func rejectUnknownVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var verbs []string
	for _, verb := range cmd.Commands() {
		verbs = append(verbs, verb.Name())
	}
	return errors.Errorf("%q is not a verb; %s", args[0], userfile.Suggest(args[0], verbs))
}

// parent returns a command that only holds verbs.
func parent(use, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: rejectUnknownVerb}
	cmd.RunE = func(*cobra.Command, []string) error { return errors.New("a verb is missing") }
	for _, verb := range verbs {
		cmd.AddCommand(verb)
		cmd.Example += verb.Example + "\n"
	}
	return cmd
}

// work marks the errors of a verb's work, which exit with 1 rather than 2.
func work(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd.Context(), args)
		if err == nil || errors.As(err, new(wrongCall)) {
			return err
		}
		return failure{err}
	}
}
