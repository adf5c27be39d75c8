package cli

import (
	"context"
	stderrors "errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// loadForTilt prints what one load of the Tiltfile needs. A mistake in the input is part of that and no error, since
// the Tiltfile must first learn what to watch for its fix.
func (a *app) loadForTilt(ctx context.Context, flags prepareFlags) error {
	var load tilt.Load
	var err error
	if load.Binary, err = os.Executable(); err != nil {
		return err
	}

	// A second Tilt in the folder must touch nothing of the first one's.
	var before loop.Load
	if flags.joinsLoop {
		if err := a.loop.Join(ctx, loop.ParentTilt(), a.kubeContext, a.absoluteSettingsFile()); err != nil {
			load.Error = err.Error()
			return printJSON(a.raw, load)
		}
		before = a.loop.Load()
	}
	if err := a.makeTools(ctx, flags.tools); err != nil {
		return err
	}

	began := time.Now()
	result, err := a.planForTilt(ctx, flags, &load)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil && flags.joinsLoop {
		(&session.Session{Plan: result}).FindSources(ctx)
	}
	if err == nil {
		load.Watch, err = result.Watch, tilt.KeepDebuggers(result, before)
	}
	if err != nil {
		// The fix may be in a manifest, which a load that fails early has not come to.
		load.Error, load.Watch = redact.Controls(err.Error()), slices.Concat(load.Watch, before.Files)
	} else {
		load.Plan, load.Table = tilt.ForTilt(result, before, load.Epoch), a.providerTable(result)
		load.Watch = slices.Clone(load.Plan.Watch)
	}
	for i, warning := range load.Warnings {
		load.Warnings[i] = redact.Controls(warning)
	}

	if flags.joinsLoop {
		load.Postponed = a.postpone(load.Plan, before)
		if err := a.recordLoad(load, before, began); err != nil {
			load.Warnings = append(load.Warnings, "`tilt-prepare status` will not know of this load: "+err.Error())
		}
		// The second path is no file's. Its change makes Tilt watch anew what was in a .tiltbuild that has been deleted.
		load.Watch = append(load.Watch, a.loop.WakeFile(loop.TiltfileResource), a.loop.WakeFile(load.Epoch))
	}
	return printJSON(a.raw, load)
}

func (a *app) absoluteSettingsFile() string {
	if a.settingsFile == "" {
		return ""
	}
	return userfile.ResolvePath(string(a.loop.Dir), a.settingsFile)
}

// planForTilt prepares, and fails unless Tilt runs on a cluster that the plan may be applied to. Either way it fills
// in the load's warnings, and what to watch.
func (a *app) planForTilt(ctx context.Context, flags prepareFlags, load *tilt.Load) (*plan.Plan, error) {
	project, result, err := a.prepare(ctx, a.prepareOptions(flags))
	load.Watch, load.Warnings = project.Watch(), finding.Texts(project.Warnings())
	if err != nil {
		return nil, err
	}
	if err := a.checkContext(ctx, result, flags.joinsLoop); err != nil {
		return nil, err
	}

	load.Warnings = finding.Texts(result.Findings)
	if failures := result.Err(); failures != nil {
		load.Warnings = append(load.Warnings, failures.Error())
	}
	load.Epoch, err = a.loop.Mark()
	return result, err
}

// checkContext fails unless Tilt's context is one that the plan may be applied to. For a loop, it also stores the way
// to that cluster, and the ports that the settings take.
func (a *app) checkContext(ctx context.Context, result *plan.Plan, joinsLoop bool) error {
	var guarded *kube.Context
	var err error
	switch {
	case result.Cluster.Embedded && a.kubeContext != plan.EmbeddedContext:
		return errNotOnEmbedded
	case !result.Cluster.Embedded && a.kubeContext != "":
		// With no context at all there is nothing to guard, and every verb that writes checks again.
		guarded, err = kube.Guard("", a.kubeContext, result.Cluster.AllowedContexts)
	}
	if err != nil || !joinsLoop {
		return err
	}

	return a.loop.Update(ctx, func(record *loop.Record) error {
		for _, provider := range result.Providers {
			record.ClaimDebugPorts(provider.Name, provider.Debug)
		}
		if result.Cluster.Embedded {
			record.Kubeconfig = embedded.Of(a.loop.Dir, a.log).Kubeconfig()
		}
		if record.Kubeconfig != "" || guarded == nil {
			return nil
		}
		data, err := guarded.Kubeconfig()
		if err == nil {
			record.Kubeconfig, err = a.loop.KeepKubeconfig(data)
		}
		return err
	})
}

// postpone returns the resources that this load leaves out. Only a loop's first plan starts that, since Tilt would
// delete those that it already has.
func (a *app) postpone(result *plan.Plan, before loop.Load) []string {
	if result == nil || len(before.Resources) > 0 && len(a.loop.LateResources()) == 0 {
		return nil
	}

	late := tilt.LateResources(result)
	if a.loop.SetLateResources(late) != nil || a.loop.LateResourcesAreDue() {
		return nil
	}
	return late
}

// recordLoad tells the loop what Tilt is given, and has what has failed for want of it tried again.
func (a *app) recordLoad(load tilt.Load, before loop.Load, began time.Time) error {
	recorded := loop.Load{At: began, Error: load.Error, Providers: before.Providers, Resources: before.Resources}
	if load.Plan != nil {
		recorded.Providers = load.Plan.Providers
		recorded.Resources = slices.DeleteFunc(slices.Clone(load.Plan.Resources), func(r plan.Resource) bool { return r.OnDemand })
	}

	// The user's own Starlark may set variables, and so change the manifests.
	own, _ := filepath.Glob(filepath.Join("tilt.d", "[^.]*[^~]"))
	recorded.Files = slices.Clone(load.Watch)
	for _, path := range append(own, "tilt.d") {
		recorded.Files = append(recorded.Files, filepath.Join(string(a.loop.Dir), path))
	}
	recorded.Files = slices.Compact(slices.Sorted(slices.Values(recorded.Files)))

	err := a.loop.SetLoad(recorded, load.Error+strings.Join(load.Warnings, ""))
	for _, provider := range recorded.Providers {
		err = stderrors.Join(err, a.loop.WakeFailed(provider.Name))
	}
	return err
}
