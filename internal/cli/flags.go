package cli

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/settings"
)

// The flags that several commands have.
const (
	settingsFlag = "tilt-settings-file"
	contextFlag  = "kube-context"
	clusterFlag  = "cluster"
	outputFlag   = "output"
)

var (
	// targetFlags say which settings and which cluster are meant.
	targetFlags    = []string{settingsFlag, contextFlag, clusterFlag}
	allSharedFlags = []string{settingsFlag, contextFlag, clusterFlag, outputFlag}
)

// addFlags gives a command some of the shared flags, and returns it.
func (a *app) addFlags(cmd *cobra.Command, names ...string) *cobra.Command {
	flags := cmd.Flags()
	for _, name := range names {
		switch name {
		case settingsFlag:
			flags.StringVar(&a.Flags.SettingsFile, name, "", "settings file (default: tilt-settings.yaml, .yml or .json here)")
		case contextFlag:
			flags.StringVar(&a.Flags.KubeContext, name, "", "kube context (default: the running loop's, or else the current one)")
		case clusterFlag:
			flags.StringVar(&a.Flags.Cluster, name, "", "kind or embedded (default: management_cluster in the settings)")
			complete(cmd, name, settings.ClusterKind, settings.ClusterEmbedded)
		case outputFlag:
			flags.StringVarP(&a.output, name, "o", "text", "text or json")
			complete(cmd, name, "text", "json")
		}
	}
	return cmd
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	offer := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc(flag, offer) // It fails only for a flag that the command lacks.
}

// checkFlags refuses wrong values of the shared flags. It runs before each command.
func (a *app) checkFlags(cmd *cobra.Command, _ []string) error {
	a.called = cmd

	formats, choice := []string{"text", "json"}, "text or json"
	if cmd.Name() == "why" {
		formats, choice = append(formats, "html"), "text, json or html"
	}
	if !cmd.HasParent() {
		formats = append(formats, "tilt") // It is for the Tiltfile alone.
	}

	cluster := a.Flags.Cluster
	switch {
	case !slices.Contains(formats, a.output):
		return errors.Errorf("--output cannot be %q; use %s", a.output, choice)
	case cluster != "" && cluster != settings.ClusterKind && cluster != settings.ClusterEmbedded:
		return errors.Errorf("--cluster cannot be %q; use kind or embedded", cluster)
	case cluster == settings.ClusterEmbedded && a.Flags.NameAnotherContext():
		return errors.New("--cluster embedded and --kube-context each name a cluster; pass one of them")
	}
	return nil
}

// warnOfIgnored warns of each of some flags that the call has set. where ends the sentence "--flag has no effect".
func (a *app) warnOfIgnored(where string, names ...string) {
	for _, name := range names {
		// Text is what a command prints anyway.
		isDefaultOutput := name == outputFlag && a.output == "text"
		if a.called.Flags().Changed(name) && !isDefaultOutput {
			fmt.Fprintf(a.Log, "Warning: --%s has no effect %s.\n", name, where)
		}
	}
}
