package up

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/scaffold"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// firstDebugPort is where the ports of --debug start.
const firstDebugPort = 30000

// nodeKeys are the keys of the settings that mean something only on a cluster with nodes.
var nodeKeys = []string{
	"kind", "kind_cluster_name", "allowed_contexts", "host_address", "default_registry", "build_engine", "base_image",
	"preload_images", "deploy_cert_manager", "cert_manager_version", "cert_manager_url", "deploy_observability",
}

// DefaultsToEmbedded reports whether `up` takes the embedded cluster for want of a word on that in the settings. So a
// first settings file, which only gives a value, changes nothing else.
func DefaultsToEmbedded(s *settings.Settings, last loop.LastUp) bool {
	isSet := func(key string) bool { return s.Position(key).Line != 0 }
	if s.ManagementCluster != "" || slices.ContainsFunc(nodeKeys, isSet) || isSet("run") && s.Run == provider.RunPod {
		return false
	}
	return last.KeepsEmbedded || s.EnableProviders == nil && len(s.ProviderRepos) == 0
}

// Guess returns what to run on a cluster if the settings do not say, and otherwise nil.
func Guess(ctx context.Context, project *prepare.Project, cluster string) (*loop.Guess, error) {
	s, dir := project.Settings, string(project.Dir)
	hasSettings := s.Path != "" || s.DefaultsPath != ""
	providerFile, _ := userfile.Find(dir, provider.FileBase)

	// Settings for another cluster have a default of their own: the first provider of the repo's file.
	if s.EnableProviders != nil || hasSettings && providerFile != "" && cluster != settings.ClusterEmbedded {
		return nil, nil
	}
	guess, err := scaffold.Guess(ctx, dir)
	if hasSettings && errors.Is(err, scaffold.ErrNoManifests) {
		return nil, nil // The folder only gathers providers from elsewhere.
	}
	return guess, err
}

// begin chooses the cluster and what to run, and records that as the folder's loop. It returns the cluster's context.
func (u *Up) begin(ctx context.Context) (kubeContext string, err error) {
	project, err := prepare.OpenSettings(u.Options)
	if err != nil {
		return "", err
	}
	s, choices := project.Settings, &u.Options.Choices
	hasSettings := s.Path != "" || s.DefaultsPath != ""

	// The settings may change while Tilt runs, but its cluster cannot. The flag --cluster is in them by now.
	if u.KubeContext == plan.EmbeddedContext && s.ManagementCluster == settings.ClusterEmbedded {
		u.KubeContext = ""
	}
	u.isEmbeddedByDefault = u.KubeContext == "" && DefaultsToEmbedded(s, u.Loop.LastUp())
	choices.Cluster, kubeContext = settings.ClusterKind, cmp.Or(u.KubeContext, kind.Context(s.KindClusterName))
	if u.isEmbeddedByDefault || u.KubeContext == "" && s.ManagementCluster == settings.ClusterEmbedded {
		choices.Cluster, kubeContext = settings.ClusterEmbedded, plan.EmbeddedContext
	}
	if u.isEmbeddedByDefault && hasSettings {
		fmt.Fprintln(u.Log, "The settings name no cluster, so this uses the embedded one. For kind, set `management_cluster: kind`.")
	}

	if choices.Guess, err = Guess(ctx, project, choices.Cluster); err != nil {
		return "", err
	}
	if choices.Guess != nil {
		format := "There are no settings, so this runs %s. `tilt-prepare init` writes some to edit.\n"
		if hasSettings {
			format = "The settings have no enable_providers, so this runs %s.\n"
		}
		fmt.Fprintf(u.Log, format, strings.Join(choices.Guess.Enable, ", "))
	}

	if _, err := u.Loop.Mark(); err != nil {
		return "", err
	}
	return kubeContext, u.Loop.Begin(ctx, *choices, kubeContext)
}

// remember stores the choices for the verbs that come after the loop, now that its cluster is known to be there.
func (u *Up) remember(kubeContext string) error {
	keepsEmbedded := u.isEmbeddedByDefault || u.Loop.LastUp().KeepsEmbedded
	return u.Loop.Remember(loop.LastUp{Choices: u.Options.Choices, Context: kubeContext, KeepsEmbedded: keepsEmbedded})
}

// reserveDebugPorts gives each of the repo's own providers a port under --debug, unless it has one. In a folder with
// no provider of its own, those are the ones that are not Cluster API's.
func (u *Up) reserveDebugPorts(ctx context.Context) error {
	if !u.Debug {
		return nil
	}
	project, err := prepare.Open(u.Options)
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
		if chosen[name], err = u.Loop.Reserve(ctx, request); err != nil {
			return err
		}
	}

	u.Options.Choices.DebugPorts = chosen
	return u.Loop.Update(ctx, func(record *loop.Record) error {
		record.Choices = u.Options.Choices
		return nil
	})
}
