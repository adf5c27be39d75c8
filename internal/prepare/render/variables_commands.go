package render

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// commandTimeout leaves time to unlock a password manager.
const commandTimeout = 30 * time.Second

// maxExported is the largest value that a command finds in its environment, which has a limit of its own.
const maxExported = 32 << 10

// VariableCommands runs the variables' commands.
type VariableCommands struct {
	Dir      workdir.Dir
	Settings *settings.Settings
	// Reuse keeps a command from running if what it last printed is stored.
	Reuse bool
	// Timeout is commandTimeout by default.
	Timeout time.Duration
}

// output is what a command printed. Key is a digest of the command and of all that it was given.
type output struct {
	Key  string `json:"key"`
	Text []byte `json:"text"`
}

// Run gives the settings the output of each command. They run side by side. After a failure the last outputs stay
// stored, as Tilt keeps its last resources.
func (r VariableCommands) Run(ctx context.Context) error {
	s, path := r.Settings, r.Dir.Join("variables.json")
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Variables)), func(name string) bool {
		return len(s.Variables[name].Command) == 0
	})
	if len(names) == 0 {
		return os.RemoveAll(path)
	}
	var stored map[string]output
	if r.Reuse {
		files.ReadJSON(path, &stored)
	}
	env, outputs, failures := r.environment(names), make([]output, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		outputs[i].Key = digest.Of(s.Variables[name].Command, s.Dir, env)
		if outputs[i].Key == stored[name].Key {
			outputs[i] = stored[name]
		} else {
			group.Go(func() { outputs[i].Text, failures[i] = r.run(ctx, name, env) })
		}
	}
	group.Wait()
	fresh := map[string]output{}
	for i, name := range names {
		fresh[name] = outputs[i]
		s.SetOutput(name, string(outputs[i].Text))
	}
	err := stderrors.Join(failures...)
	// A command that ran nothing must not put back what it read, since a load may have stored more by now.
	if err != nil || maps.EqualFunc(fresh, stored, func(a, b output) bool { return a.Key == b.Key }) {
		return err
	}
	return files.WriteJSON(path, fresh, files.Private)
}

// environment returns the settings' variables as NAME=VALUE, without those that commands give.
func (r VariableCommands) environment(computed []string) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(r.Settings.Sources())) {
		if value, _ := r.Settings.Variable(name); !slices.Contains(computed, name) && len(value) <= maxExported {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (r VariableCommands) run(ctx context.Context, name string, env []string) ([]byte, error) {
	s, limit := r.Settings, cmp.Or(r.Timeout, commandTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	printed := &command.Limited{Limit: userfile.MaxSettings, Stop: cancel}
	err := command.Command{Args: s.Variables[name].Command, Dir: s.Dir, Env: env, Script: true}.Into(ctx, printed)
	at, subject := s.Position("variables", name, "command"), "the command of the variable "+name
	switch {
	case printed.Exceeded:
		return nil, finding.New(at, subject+" printed more than the limit of 1 MiB", "make it print only the value")
	case err == nil:
		return printed.Printed.Bytes(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, finding.New(at, fmt.Sprintf("%s did not end within %s", subject, limit),
			"it has no terminal, so log in or unlock what it needs first")
	}
	return nil, finding.New(at, fmt.Sprintf("%s: %v", subject, err),
		"correct it, or give the variable a value under kustomize_substitutions in your own settings")
}
