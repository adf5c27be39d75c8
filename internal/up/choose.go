package up

import (
	"context"
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// firstDebugPort is where the ports of --debug start.
const firstDebugPort = 30000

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
	u.target.Choices.Guess = guess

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

// reserveDebugPorts gives each of the repo's own providers a port under --debug, unless it has one. In a folder with
// no provider of its own, those are the ones that are not Cluster API's.
func (u *Up) reserveDebugPorts(ctx context.Context) error {
	if !u.Debug {
		return nil
	}
	project, err := prepare.Open(u.options())
	if err != nil {
		return err
	}

	var own, others []string
	var inSettings []int
	for _, definition := range project.Catalog.Enabled {
		debug := project.Settings.Debug[definition.Name]
		inSettings = append(inSettings, debug.Port, debug.MetricsPort, debug.ProfilerPort)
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
		if project.Settings.Debug[name].Port != 0 {
			continue
		}
		request := loop.PortRequest{For: name + " debug", First: firstDebugPort, Count: 1000, Avoid: inSettings}
		chosen[name], err = u.Loop.Reserve(ctx, request)
		if err != nil {
			return err
		}
	}

	u.target.Choices.DebugPorts = chosen
	return u.Loop.Update(ctx, func(record *loop.Record) error {
		record.Choices = u.target.Choices
		return nil
	})
}
