package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// target is what a verb prepares, and the cluster that it then reaches. The first of these that names a cluster
// decides: the flags, the folder's running loop, the settings, the folder's embedded cluster, the current context.
type target struct {
	options prepare.Options
	// context is the kube context that was named, or "".
	context string
}

// target resolves the call's flags and the folder's loop.
func (a *app) target() target {
	t := target{options: prepare.Options{Dir: string(a.loop.Dir), SettingsFile: a.settingsFile}, context: a.kubeContext}
	choices := &t.options.Choices
	namesAnother := a.kubeContext != "" && a.kubeContext != plan.EmbeddedContext

	if record, isRunning := a.loop.Running(); isRunning {
		*choices = record.Choices
		if a.cluster == "" {
			t.context = cmp.Or(a.kubeContext, record.Context)
		}
	} else if !namesAnother {
		*choices = a.choicesAtRest(t.options)
	}
	t.options.SettingsFile = cmp.Or(a.settingsFile, choices.SettingsFile)

	// Tilt passes whichever context it finds, so only a person's counts for more than management_cluster.
	choices.Cluster = cmp.Or(a.cluster, choices.Cluster)
	if namesAnother && a.resource == "" && a.output != "tilt" {
		choices.Cluster = settings.ClusterKind
	}
	return t
}

// choicesAtRest returns those choices of the last `up` that outlast it. They do in a folder that has an embedded
// cluster, for as long as the settings name no other.
func (a *app) choicesAtRest(options prepare.Options) loop.Choices {
	last := a.loop.LastUp()
	if !last.KeepsEmbedded && !embedded.Of(a.loop.Dir, a.log).Exists() {
		return loop.Choices{}
	}

	project, _ := prepare.OpenSettings(options) // Preparing reports a mistake.
	switch s := project.Settings; {
	case s == nil:
	case s.Path == "" && s.DefaultsPath == "":
		choices := last.Choices
		choices.Cluster = cmp.Or(choices.Cluster, settings.ClusterEmbedded)
		return choices
	case s.ManagementCluster == settings.ClusterEmbedded || up.DefaultsToEmbedded(s, last):
		return loop.Choices{Cluster: settings.ClusterEmbedded, Guess: last.Choices.Guess}
	}
	return loop.Choices{}
}

func (a *app) hasSettings() bool {
	found, _ := userfile.Find(".", settings.FileBase)
	return found != "" || a.settingsFile != ""
}

// verbTarget is the target of a verb that acts on the plan. If nothing else names the settings, they are those that
// the last run used.
func (a *app) verbTarget() target {
	t := a.target()
	t.options.ForVerb = true
	if !a.hasSettings() && t.options.SettingsFile == "" {
		if last, err := plan.Read(a.loop.Dir.Plan()); err == nil {
			if _, err := os.Stat(last.SettingsFile); err == nil {
				t.options.SettingsFile = last.SettingsFile
			}
		}
	}
	return t
}

// connect returns a client for a target's cluster, if the plan's settings permit it.
func (a *app) connect(t target, cluster plan.Cluster) (*kube.Client, error) {
	if cluster.Embedded {
		if t.context != "" && t.context != plan.EmbeddedContext {
			return nil, errNotOnEmbedded
		}
		return a.connectToEmbedded()
	}

	// The loop's own kubeconfig still leads to its cluster, whatever has become of the user's.
	name, kubeconfig := t.context, ""
	if name == "" && a.cluster == settings.ClusterKind {
		name = kind.Context(cluster.KindName)
	}
	if record, isRunning := a.loop.Running(); isRunning && record.Context == name {
		kubeconfig = record.Kubeconfig
	}
	guarded, err := kube.Guard(kubeconfig, name, cluster.AllowedContexts)

	// `up` pays no heed to the current context, so the user may well not have it in mind.
	if last := a.loop.LastUp().Context; name == "" && last != "" && (err != nil || guarded.Name != last) {
		flag := "--kube-context " + shellquote.Join(last)
		if last == plan.EmbeddedContext {
			flag = "--cluster embedded"
		}
		return nil, &finding.Finding{
			Message: fmt.Sprintf("this folder's last `up` ran on %s, which is not the current context, so nothing was done", last),
			Cure:    fmt.Sprintf("pass `%s`, or name another cluster with --kube-context", flag),
		}
	}
	if err != nil {
		return nil, err
	}
	return guarded.Connect(a.log)
}

// connectToEmbedded returns a client for the folder's embedded cluster. A person who writes to it makes it this
// folder's. For Tilt's commands, `up` has done that.
func (a *app) connectToEmbedded() (*kube.Client, error) {
	client, err := embedded.Of(a.loop.Dir, a.log).Connect()
	if err != nil {
		return nil, err
	}
	if a.resource == "" && slices.Contains([]string{"apply", "delete", "run"}, a.called.Name()) {
		return client, a.loop.ClaimCluster()
	}
	return client, nil
}

var errNotOnEmbedded = &finding.Finding{
	Message: "management_cluster is embedded, but Tilt was not started on that cluster",
	Cure:    "run `tilt-prepare up` in place of `tilt up`",
}
