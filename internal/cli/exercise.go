package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tilt-prepare/tilt-prepare/internal/exercise"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/internal/template/discover"
)

// exerciseFlags are those of `exercise`.
type exerciseFlags struct {
	templateFlags
	file, inventory string
	steps           []string
	cleanUp         bool
}

func (a *app) exerciseCommand() *cobra.Command {
	var flags exerciseFlags
	cmd := &cobra.Command{
		Use:   "exercise TEMPLATE | --file FILE",
		Short: "Create, restart, move and delete a Cluster while writes fail, to find leaks and hangs; exit with 1 if there is one",
		Example: `  tilt-prepare exercise development --inventory 'docker ps --all --format {{.Names}}'
  tilt-prepare exercise --file pool-and-claims.yaml --steps retry,abort`,
		ValidArgsFunction: completeTemplate,
		Args:              func(cmd *cobra.Command, args []string) error { return flags.check(cmd, args) },
		RunE: a.withSession(func(ctx context.Context, s *session.Session, args []string) error {
			if flags.cleanUp {
				a.warnOfIgnored("beside --clean-up", "inventory", "steps", "namespace", "set", outputFlag)
				return exercise.CleanUp(ctx, s, flags.timeout)
			}
			options, err := flags.options(s, args)
			if err != nil {
				return err
			}
			options.Command = a.commandLine(args, "steps", outputFlag)

			report, err := exercise.Run(ctx, s, options)
			if report == nil || len(report.Steps)+len(report.Findings) == 0 {
				return err
			}
			if err := cmp.Or(a.print(report, exerciseText(report, err == nil)), err); err != nil || len(report.Findings) == 0 {
				return err
			}
			return exitCode(exitFailed)
		}),
	}

	own := cmd.Flags()
	own.StringVarP(&flags.file, "file", "f", "", "a file of any objects, in place of a template")
	own.StringVar(&flags.inventory, "inventory", "", "a shell command that prints the resources outside the cluster, one a line (default: exercise.inventory)")
	own.StringSliceVar(&flags.steps, "steps", nil, "the steps to run; create and delete always do (default: "+strings.Join(exercise.StepNames(), ",")+")")
	own.StringVarP(&flags.namespace, "namespace", "n", "", "the namespace for the objects (default: a new one)")
	own.DurationVar(&flags.timeout, "timeout", 2*time.Minute, "how long nothing may change before a step is stuck")
	own.BoolVar(&flags.cleanUp, "clean-up", false, "only delete what earlier runs have left")
	flags.addVariables(cmd)
	complete(cmd, "steps", exercise.StepNames()...)
	return a.addFlags(cmd, allSharedFlags...)
}

// check refuses a call that does not say what to exercise, or whose flags have wrong values.
func (f *exerciseFlags) check(cmd *cobra.Command, args []string) error {
	subjects := len(args)
	for _, isGiven := range []bool{f.file != "", f.cleanUp} {
		if isGiven {
			subjects++
		}
	}
	switch {
	case subjects != 1:
		return errors.New("pass one template, or --file, or --clean-up; `tilt-prepare template list` has the templates")
	case f.timeout <= 0:
		return errors.New("--timeout must be over 0, such as 2m")
	case cmd.Flags().Changed("inventory") && strings.TrimSpace(f.inventory) == "":
		return errors.New("--inventory is empty; give it a command, or leave it out")
	}

	for _, name := range f.steps {
		if !slices.Contains(exercise.StepNames(), name) {
			return errors.Errorf("there is no step %q; %s", name, userfile.Suggest(name, exercise.StepNames()))
		}
	}
	return nil
}

func (f *exerciseFlags) options(s *session.Session, args []string) (options exercise.Options, err error) {
	if err := s.NeedSettings(); err != nil {
		return options, err
	}
	options = exercise.Options{IsFile: f.file != "", Steps: f.steps, Timeout: f.timeout}
	if len(s.Settings.Exercise.Inventory) > 0 {
		options.Inventory = command.Command{Args: s.Settings.Exercise.Inventory, Dir: s.Settings.Dir}
	}
	if f.inventory != "" {
		options.Inventory = command.New("sh", "-ec", f.inventory)
	}
	s.Secrets.AddCommandLine(strings.Join(options.Inventory.Args, " "))

	options.Inputs, err = f.inputs()
	if err != nil {
		return options, err
	}
	if options.IsFile {
		options.Template, err = discover.FromFile(f.file)
	} else {
		options.Template, err = template.Find(s.Plan, args[0])
	}
	return options, err
}

// commandLine returns the words of the call, without some flags.
func (a *app) commandLine(args []string, without ...string) []string {
	words := append(strings.Fields(a.called.CommandPath()), args...)
	a.called.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if !slices.Contains(without, flag.Name) {
				words = append(words, "--"+flag.Name, value)
			}
		}
	})
	return words
}

// exerciseText returns a report for people. Only a run that has come to its end has a verdict.
func exerciseText(report *exercise.Report, isWhole bool) string {
	var text strings.Builder
	for _, found := range report.Findings {
		text.WriteString("\n" + found.Text())
	}
	text.WriteString("\n")
	for _, lack := range report.NotChecked {
		fmt.Fprintf(&text, "Not checked: %s.\n", lack)
	}

	rows := [][]string{{"STEP", "RESULT", "TIME", "DETAIL"}}
	for _, step := range report.Steps {
		took := fmt.Sprint(time.Duration(step.Seconds) * time.Second)
		if step.Result == exercise.Skipped {
			took = "-"
		}
		rows = append(rows, []string{step.Name, step.Result, took, cmp.Or(step.Detail, "-")})
	}
	text.WriteString(table(rows))
	if isWhole {
		text.WriteString(report.Verdict() + "\n")
	}
	return text.String()
}
