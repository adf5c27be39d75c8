package session

import (
	"context"
	"maps"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// firstDebugPort is where the ports of --debug start.
const firstDebugPort = 30000

// ReserveDebugPorts gives a port to each provider that `up --debug` is for, unless it has one. It stores the ports in the
// choices of the loop's record.
func (c *Call) ReserveDebugPorts(ctx context.Context) error {
	choices := c.Loop.Record().Choices
	if !choices.Debug {
		return nil
	}
	project, err := prepare.Open(prepare.Options{Dir: string(c.Loop.Dir), SettingsFile: choices.SettingsFile, Choices: choices})
	if err != nil {
		return nil // Preparing reports a mistake in the settings.
	}

	var inSettings []int
	for _, definition := range project.Catalog.Enabled {
		debug := project.Settings.Debug[definition.Name]
		inSettings = append(inSettings, debug.Port, debug.MetricsPort, debug.ProfilerPort)
	}

	ports := map[string]int{}
	for _, name := range providersToDebug(project) {
		if project.Settings.Debug[name].Port != 0 {
			continue
		}
		request := loop.PortRequest{For: name + " debug", First: firstDebugPort, Count: 1000, Avoid: inSettings}
		ports[name], err = c.Loop.Reserve(ctx, request)
		if err != nil {
			return err
		}
	}

	if len(ports) == 0 {
		return nil
	}

	maps.Copy(ports, choices.DebugPorts)
	return c.Loop.Update(ctx, func(record *loop.Record) error {
		record.Choices.DebugPorts = ports
		return nil
	})
}

// providersToDebug returns the repo's own providers. In a folder with none, it returns those that are not Cluster API's.
func providersToDebug(project *prepare.Project) []string {
	var own, others []string
	for _, definition := range project.Catalog.Enabled {
		switch {
		case definition.Config.Image == "" && !definition.BuiltIn:
		case files.IsWithin(definition.Context, string(project.Dir)) && definition.Module == nil:
			own = append(own, definition.Name)
		case !definition.BuiltIn:
			others = append(others, definition.Name)
		}
	}
	if len(own) == 0 {
		return others
	}
	return own
}
