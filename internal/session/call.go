package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// UsageError is a mistake in the command line that shows only once the work has begun.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Call is one run of a command: where it runs, what its flags say, and who has started it.
type Call struct {
	// Loop is the working directory's.
	Loop  loop.Loop
	Flags Flags
	// Resource is the Tilt resource that runs the command, or "" if a person does. Digest is set if the command is that
	// resource's own update, and not one of its buttons or its deletion.
	Resource string
	Digest   *string
	// TiltPID is the Tilt that runs the command, if one does.
	TiltPID int
	// IsLoad is set if the Tiltfile runs the command.
	IsLoad bool
	// Purpose is what the command's Session wants with a cluster.
	Purpose Purpose
	// Deploys is set for a command that makes the embedded cluster this folder's.
	Deploys bool

	// Guess returns what `up` would run if the settings do not say. It may be nil.
	Guess func(ctx context.Context, project *prepare.Project, isEmbedded bool) (*loop.Guess, error)

	// Secrets are masked in what other programs and servers say. The context carries them too.
	Secrets redact.Secrets
	Log     *redact.TextWriter
}

// SettingsPath returns the absolute path of the settings file that the flags name, or "".
func (c *Call) SettingsPath() string {
	if c.Flags.SettingsFile == "" {
		return ""
	}
	return userfile.ResolvePath(string(c.Loop.Dir), c.Flags.SettingsFile)
}

func (c *Call) isFromTilt() bool { return c.Resource != "" || c.IsLoad }

// Embedded returns the folder's embedded cluster, whether or not it exists.
func (c *Call) Embedded() *embedded.Cluster { return embedded.Of(c.Loop.Dir, c.Log) }

// Target returns the call's cluster, and the options with which to prepare for it.
func (c *Call) Target(purpose Purpose) (Target, prepare.Options) {
	facts := c.facts(purpose)
	return c.resolve(facts, facts.settingsFile())
}

// PlanTarget is Target for a command that acts on the plan. If nothing else names the settings, they are those that the
// last run used.
func (c *Call) PlanTarget(purpose Purpose) (Target, prepare.Options) {
	facts := c.facts(purpose)
	file := facts.settingsFile()
	if file == "" && !c.hasFile(settings.FileBase) {
		file = c.lastSettingsFile()
	}

	target, options := c.resolve(facts, file)
	options.ForCommand = true
	return target, options
}

// facts gathers all of them but the settings, whose file depends on the others.
func (c *Call) facts(purpose Purpose) Facts {
	facts := Facts{
		Purpose: purpose, Flags: c.Flags, IsFromTilt: c.isFromTilt(), LastUp: c.Loop.LastUp(), HasEmbedded: c.Embedded().Exists(),
		HasOwnSettings: c.Flags.SettingsFile != "" || c.hasFile(settings.FileBase) || c.hasFile(settings.DefaultsFileBase),
	}
	facts.Flags.SettingsFile = c.SettingsPath()
	if purpose == ToExamine {
		facts.HasTiltfile = tilt.LoadsOurs(files.ReadOrEmpty(filepath.Join(string(c.Loop.Dir), "Tiltfile")))
	}
	if record, isRunning := c.Loop.Running(); isRunning {
		facts.Running = &record
	}
	return facts
}

func (c *Call) resolve(facts Facts, settingsFile string) (Target, prepare.Options) {
	options := prepare.Options{Dir: string(c.Loop.Dir), SettingsFile: settingsFile}
	project, _ := prepare.OpenSettings(options) // Preparing reports a mistake.
	facts.Settings = project.Settings

	target := Resolve(facts)
	options.Choices = target.Choices
	return target, options
}

func (c *Call) hasFile(base string) bool {
	found, _ := userfile.Find(string(c.Loop.Dir), base) // Preparing gives the warnings.
	return found != ""
}

// lastSettingsFile returns the settings file of the last plan, or "" if that is gone.
func (c *Call) lastSettingsFile() string {
	last, err := plan.Read(c.Loop.Dir.Plan())
	if err != nil {
		return ""
	}
	if _, err := os.Stat(last.SettingsFile); err != nil {
		return ""
	}
	return last.SettingsFile
}

// WithGuess adds to some options the providers that `up` would find, if no loop runs and nothing else says which to
// enable. A provider file does, except on the embedded cluster: its first entry is the default.
func (c *Call) WithGuess(ctx context.Context, options prepare.Options) (prepare.Options, error) {
	choices, _ := options.Choices.(loop.Choices) // There may be none.
	if _, isRunning := c.Loop.Running(); isRunning || c.Guess == nil || c.isFromTilt() || choices.Guess != nil {
		return options, nil
	}
	project, err := prepare.OpenSettings(options)
	if err != nil {
		return options, nil // Preparing reports a mistake in the settings.
	}

	isEmbedded := cmp.Or(choices.Cluster, project.Settings.ManagementCluster) == settings.ClusterEmbedded
	if isEmbedded || !c.hasFile(provider.FileBase) {
		choices.Guess, err = c.Guess(ctx, project, isEmbedded)
		options.Choices = choices
	}
	return options, err
}

// Prepare prepares, and learns which values to mask. It returns the project even with an error.
func (c *Call) Prepare(ctx context.Context, options prepare.Options) (*prepare.Project, *plan.Plan, error) {
	// A folder with no provider to find may still be used for the core, or to look at a cluster. `doctor` says what it lacks.
	if guessed, err := c.WithGuess(ctx, options); err == nil {
		options = guessed
	}

	project, err := prepare.Open(options)
	c.Secrets.Share(credentials.SharedFile(project.Dir))
	credentials.AddSettings(&c.Secrets, project.Settings)
	if err != nil {
		return project, nil, err
	}

	// Preparing runs the variables' commands, and so may bring more secrets.
	result, err := project.Prepare(ctx)
	credentials.AddSettings(&c.Secrets, project.Settings)
	if err != nil {
		return project, nil, err
	}
	credentials.AddPlan(&c.Secrets, result, project.Settings)
	c.Secrets.Publish(ctx)
	return project, result, nil
}

// Session returns what a command works with. It prepares first, which takes milliseconds if nothing has changed, so that
// no command acts on a stale plan. subject is the provider or addon that the command is for, or "".
func (c *Call) Session(ctx context.Context, subject string) (*Session, error) {
	target, options := c.PlanTarget(c.Purpose)
	options.Subject = subject

	s := &Session{Resource: c.Resource, Log: c.Log, Secrets: &c.Secrets}
	if c.Resource != "" {
		s.TiltPID = c.TiltPID
	}
	s.Connect = func() (*kube.Client, error) { return c.Connect(target, s.Plan.Cluster) }
	s.Prepare = func(ctx context.Context) (*plan.Plan, error) {
		fresh, _, err := c.currentPlan(ctx, options)
		return fresh, err
	}

	var err error
	s.Plan, s.Settings, err = c.currentPlan(ctx, options)
	return s, err
}

// currentPlan returns a fresh plan and its settings. Tilt keeps its last resources while the settings are broken, and
// shows the mistake itself, so its commands then get the last good plan and no settings.
func (c *Call) currentPlan(ctx context.Context, options prepare.Options) (*plan.Plan, *settings.Settings, error) {
	project, result, err := c.Prepare(ctx, options)
	if err == nil {
		return result, project.Settings, nil
	}

	last, readErr := plan.Read(project.Dir.Plan())
	if c.Resource == "" || ctx.Err() != nil || readErr != nil {
		return nil, nil, err
	}
	credentials.AddLastPlan(&c.Secrets, last)
	fmt.Fprintf(c.Log, "Warning: using the last good plan, because: %v\n", err)
	return last, nil, nil
}

// WithSession does a command's work. If that is the update of a Tilt resource, the loop is told of its start, its log
// and its end.
func (c *Call) WithSession(ctx context.Context, subject string, work func(*Session) error) (err error) {
	var step *loop.Reporter
	if c.Digest != nil {
		step, err = c.Loop.BeginStep(ctx, c.Resource, *c.Digest)
		if err != nil {
			return err
		}
		step.Using(compile.Installed(c.Loop.Dir, c.Loop.Load().Provider(subject)))
		c.Log.To, c.Log.OnWait = io.MultiWriter(step, c.Log.To), step.NoteWait
		defer func() {
			failure := ""
			if err != nil {
				failure = err.Error()
			}
			step.End(failure)
		}()
	}

	s, err := c.Session(ctx, subject)
	if err != nil {
		return err
	}
	s.Step = step
	if provider := s.Plan.Provider(subject); provider != nil && provider.Error != "" {
		step.Update(func(step *loop.Step) { step.Unprepared = true })
	}
	return work(s)
}

// StandInForWatcher wakes what has become due by this command, if Tilt runs it and does not run `watch`. The user may
// have disabled that, also by naming resources to `tilt up`.
func (c *Call) StandInForWatcher() {
	if !c.isFromTilt() || c.Loop.IsWatched() {
		return
	}
	if _, isRunning := c.Loop.Running(); isRunning {
		status.WakeDue(c.Loop)
	}
}
