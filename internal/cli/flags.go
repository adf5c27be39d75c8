package cli

import (
	"fmt"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// The flags that every verb accepts.
const (
	settingsFlag = "tilt-settings-file"
	contextFlag  = "kube-context"
	clusterFlag  = "cluster"
	outputFlag   = "output"
)

// idleFlags lists, for each verb, the flags that it accepts and never uses. They cannot be refused, since a script may
// pass the same flags to every verb.
var idleFlags = map[string][]string{
	"status":          {settingsFlag, contextFlag, clusterFlag},
	"exec":            {outputFlag},
	"stop":            {settingsFlag, contextFlag, clusterFlag, outputFlag},
	"init":            {settingsFlag, contextFlag, outputFlag},
	"cluster stop":    {settingsFlag, outputFlag},
	"cluster down":    {outputFlag},
	"cluster config":  {contextFlag, clusterFlag},
	"template render": {"timeout"},
	"template delete": {outputFlag},
	"version":         {settingsFlag, contextFlag, clusterFlag},
	"cache":           {settingsFlag, contextFlag, clusterFlag},
	"cache prune":     {settingsFlag, contextFlag, clusterFlag},
	"completion":      {settingsFlag, contextFlag, clusterFlag, outputFlag},
	"tiltfile":        {settingsFlag, contextFlag, clusterFlag},
	"download":        {outputFlag},
	"build":           {outputFlag},
	"image":           {outputFlag},
	"apply":           {outputFlag},
	"run":             {outputFlag},
	"delete":          {outputFlag},
	"watch":           {outputFlag},
	"add-templates":   {settingsFlag, contextFlag, clusterFlag, outputFlag},
}

// addSharedFlags gives the root command the flags of all verbs, and their checks.
func (a *app) addSharedFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.settingsFile, settingsFlag, "", "settings file (default: tilt-settings.yaml, .yml or .json here)")
	flags.StringVar(&a.kubeContext, contextFlag, "", "kube context (default: the running loop's, or else the current one)")
	flags.StringVar(&a.cluster, clusterFlag, "", "kind or embedded (default: management_cluster in the settings)")
	flags.StringVarP(&a.output, outputFlag, "o", "text", "text or json")
	for name, values := range map[string][]string{outputFlag: {"text", "json"}, clusterFlag: {"kind", "embedded"}} {
		_ = root.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}

	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		switch isWhy := cmd.Name() == "why"; {
		case isWhy && a.output != "text" && a.output != "json" && a.output != "html":
			return errors.Errorf("--output cannot be %q; use text, json or html", a.output)
		case !isWhy && a.output != "text" && a.output != "json" && (a.output != "tilt" || cmd != root):
			return errors.Errorf("--output cannot be %q; use text or json", a.output)
		case a.cluster != "" && a.cluster != settings.ClusterKind && a.cluster != settings.ClusterEmbedded:
			return errors.Errorf("--cluster cannot be %q; use kind or embedded", a.cluster)
		case a.cluster == settings.ClusterEmbedded && a.kubeContext != "" && a.kubeContext != plan.EmbeddedContext:
			return errors.New("--cluster embedded and --kube-context each name a cluster; pass one of them")
		}

		a.called = cmd
		verb := strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")
		if cmd.HasParent() && cmd.Parent().Name() == "completion" {
			verb = "completion"
		}
		a.warnOfIdle("on `"+verb+"`", idleFlags[verb]...)
		return nil
	}
}

// warnOfIdle warns of each of some flags that the call has set. where ends the sentence "--flag has no effect".
func (a *app) warnOfIdle(where string, names ...string) {
	for _, name := range names {
		// Text is what a verb prints anyway.
		if a.called.Flags().Changed(name) && (name != outputFlag || a.output != "text") {
			fmt.Fprintf(a.log, "Warning: --%s has no effect %s.\n", name, where)
		}
	}
}

// clusterFlags returns those of the call's flags that say which cluster and settings are meant, for another call.
func (a *app) clusterFlags() (args []string) {
	for _, flag := range [][2]string{{clusterFlag, a.cluster}, {contextFlag, a.kubeContext}, {settingsFlag, a.settingsFile}} {
		if flag[1] != "" {
			args = append(args, "--"+flag[0]+"="+flag[1])
		}
	}
	return args
}
