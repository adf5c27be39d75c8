package session

import (
	"cmp"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Flags are the command line's flags that say which settings and which cluster are meant. Each may be "".
type Flags struct {
	SettingsFile, KubeContext string
	// Cluster is kind or embedded.
	Cluster string
}

// NameAnotherContext reports whether the flags name a kube context that is not the embedded cluster's.
func (f Flags) NameAnotherContext() bool {
	return f.KubeContext != "" && f.KubeContext != plan.EmbeddedContext
}

// Purpose is what a command wants with a cluster.
type Purpose int

const (
	// ToUse is for a command that acts on a cluster which is there.
	ToUse Purpose = iota
	// ToStart is for `up`, which pays no heed to the current context or to another loop.
	ToStart
	// ToExamine is for `doctor` and `check`. It is ToUse, but takes what `up` would if nothing points at another cluster.
	ToExamine
)

// Facts are all that decides which cluster a command reaches.
type Facts struct {
	Purpose Purpose
	Flags   Flags
	// IsFromTilt is set if Tilt runs the command. Tilt passes whichever context it finds, so that counts for less than a
	// person's.
	IsFromTilt bool
	// Running is the record of the folder's loop, or nil if none runs.
	Running *loop.Record
	LastUp  loop.LastUp
	// HasEmbedded is set if the folder has an embedded cluster, and HasTiltfile if it has a Tiltfile that loads ours.
	HasEmbedded, HasTiltfile bool
	// HasOwnSettings is set if the folder has a settings file or a defaults file, or the flags name one.
	HasOwnSettings bool
	// Settings are those that the command will read, or nil if they cannot be read.
	Settings *settings.Settings
}

// Target is the cluster that a command reaches, and what to prepare for it.
type Target struct {
	Choices loop.Choices
	// IsEmbedded is set for the folder's embedded cluster, and IsDefault if `up` takes that since nothing names one.
	IsEmbedded, IsDefault bool
	// Context is the kube context that something has named, or "" for the current one.
	Context string
	// Kubeconfig is the running loop's copy if that has the context, and "" for the user's own.
	Kubeconfig string
	// IsUsers is set if `up` runs on a cluster of the user's as it is, and creates none.
	IsUsers bool
}

// Resolve chooses a command's cluster. The first of these that names one decides: the flags, the folder's running loop,
// the settings, the folder's embedded cluster, the current context.
func Resolve(f Facts) Target {
	if f.Purpose == ToStart {
		return f.toStart()
	}

	t := Target{Context: f.Flags.KubeContext}
	switch {
	case f.Running != nil:
		t.Choices = f.Running.Choices
		if f.Flags.Cluster == "" {
			t.Context = cmp.Or(t.Context, f.Running.Context)
		}
	case f.remembersEmbedded():
		t.Choices = f.rememberedChoices()
	}

	t.Choices.Cluster = cmp.Or(f.Flags.Cluster, t.Choices.Cluster)
	if f.Flags.NameAnotherContext() && !f.IsFromTilt {
		t.Choices.Cluster = settings.ClusterKind
	}

	isUnnamed := t.Choices.Cluster == "" && t.Context == "" && t.Choices.Guess == nil
	if f.Purpose == ToExamine && isUnnamed && !f.HasTiltfile && f.defaultsToEmbedded() {
		t.Choices.Cluster = settings.ClusterEmbedded
	}
	t.IsEmbedded = f.cluster(t.Choices.Cluster) == settings.ClusterEmbedded

	if t.Context == "" && f.Flags.Cluster == settings.ClusterKind && f.Settings != nil {
		t.Context = kind.Context(f.Settings.KindClusterName)
	}

	// The loop's own kubeconfig still leads to its cluster, whatever has become of the user's.
	if f.Running != nil && f.Running.Context == t.Context {
		t.Kubeconfig = f.Running.Kubeconfig
	}
	return t
}

// toStart is Resolve for `up`, which has read the settings. Its choice is fixed in the choices, since the settings may
// change while Tilt runs and its cluster cannot.
func (f Facts) toStart() Target {
	named, wantsEmbedded := f.Flags.KubeContext, f.cluster(f.Flags.Cluster) == settings.ClusterEmbedded
	if named == plan.EmbeddedContext && wantsEmbedded {
		named = ""
	}
	isDefault := named == "" && f.Flags.Cluster == "" && f.defaultsToEmbedded()

	t := Target{Choices: loop.Choices{SettingsFile: f.Flags.SettingsFile, Cluster: settings.ClusterKind}}
	switch {
	case named != "":
		t.Context, t.IsUsers = named, true
	case wantsEmbedded || isDefault:
		t.Choices.Cluster, t.Context = settings.ClusterEmbedded, plan.EmbeddedContext
		t.IsEmbedded, t.IsDefault = true, isDefault
	default:
		t.Context = kind.Context(f.Settings.KindClusterName)
	}
	return t
}

// cluster returns a choice of cluster, or for "" that of the settings.
func (f Facts) cluster(chosen string) string {
	if chosen != "" || f.Settings == nil {
		return chosen
	}
	return f.Settings.ManagementCluster
}

// remembersEmbedded reports whether the choices of the last `up` may still count. They do in a folder that has an
// embedded cluster.
func (f Facts) remembersEmbedded() bool {
	hasEmbedded := f.LastUp.KeepsEmbedded || f.HasEmbedded
	return f.Running == nil && hasEmbedded && !f.Flags.NameAnotherContext()
}

// rememberedChoices returns those choices of the last `up` that the settings leave open.
func (f Facts) rememberedChoices() loop.Choices {
	choices := f.LastUp.Choices
	switch {
	case !f.HasOwnSettings:
		choices.Cluster = cmp.Or(choices.Cluster, settings.ClusterEmbedded)
		return choices
	case f.cluster("") == settings.ClusterEmbedded || f.defaultsToEmbedded():
		return loop.Choices{Cluster: settings.ClusterEmbedded, Guess: choices.Guess}
	}
	return loop.Choices{}
}

// nodeKeys are the keys of the settings that mean something only on a cluster with nodes.
var nodeKeys = []string{
	"kind", "kind_cluster_name", "allowed_contexts", "host_address", "default_registry", "build_engine", "base_image",
	"preload_images", "deploy_cert_manager", "cert_manager_version", "cert_manager_url", "deploy_observability",
}

// defaultsToEmbedded reports whether `up` takes the embedded cluster for want of a word on that in the settings. So a
// first settings file, which only gives a value, changes nothing else.
func (f Facts) defaultsToEmbedded() bool {
	s := f.Settings
	if s == nil {
		return false
	}

	isSet := func(key string) bool { return s.Position(key).Line != 0 }
	asksForPods := isSet("run") && s.Run == provider.RunPod
	if s.ManagementCluster != "" || slices.ContainsFunc(nodeKeys, isSet) || asksForPods {
		return false
	}
	listsNoProvider := s.EnableProviders == nil && len(s.ProviderRepos) == 0
	return f.LastUp.KeepsEmbedded || listsNoProvider
}

// settingsFile returns the settings file that the flags or the loop name, or "".
func (f Facts) settingsFile() string {
	switch {
	case f.Flags.SettingsFile != "" || f.Purpose == ToStart:
		return f.Flags.SettingsFile
	case f.Running != nil:
		return f.Running.Choices.SettingsFile
	case f.remembersEmbedded() && !f.HasOwnSettings:
		return f.LastUp.Choices.SettingsFile
	}
	return ""
}
