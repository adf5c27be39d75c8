package up

import (
	"context"
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

// begin chooses the cluster and what to run, and records that as the folder's loop.
func (u *Up) begin(ctx context.Context) error {
	project, err := prepare.OpenSettings(prepare.Options{Dir: string(u.Loop.Dir), SettingsFile: u.SettingsPath()})
	if err != nil {
		return err
	}
	u.target, _ = u.Target(session.ToStart) // Its options would lack the guess.

	hasSettings := project.Settings.Path != "" || project.Settings.DefaultsPath != ""
	if u.target.IsDefault && hasSettings {
		fmt.Fprintln(u.Log, "The settings name no cluster, so this uses the embedded one. For kind, set `management_cluster: kind`.")
	}

	guess, err := scaffold.GuessUnlessSet(ctx, project, u.target.IsEmbedded)
	if err != nil {
		return err
	}
	if guess != nil {
		format := "There are no settings, so this runs %s. `tilt-prepare init` writes some to edit.\n"
		if hasSettings {
			format = "The settings have no enable_providers, so this runs %s.\n"
		}
		fmt.Fprintf(u.Log, format, strings.Join(guess.Enable, ", "))
	}
	u.target.Choices.Guess, u.target.Choices.Debug = guess, u.Debug

	if _, err := u.Loop.Mark(); err != nil {
		return err
	}
	return u.Loop.Begin(ctx, u.target.Choices, u.target.Context)
}

// remember stores the choices for the commands that come after the loop, now that its cluster is known to be there.
func (u *Up) remember() error {
	keepsEmbedded := u.target.IsDefault || u.Loop.LastUp().KeepsEmbedded
	return u.Loop.Remember(loop.LastUp{Choices: u.target.Choices, Context: u.target.Context, KeepsEmbedded: keepsEmbedded})
}
