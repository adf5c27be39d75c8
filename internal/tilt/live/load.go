package live

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Load is all that one load of the Tiltfile needs. It comes on standard output, because Tilt would watch plan.json
// if it read it, and then load twice for each change.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/tiltfile/io/io.go#L158
type Load struct {
	// Binary is the running program, so that every command is run by the same one.
	Binary string `json:"binary"`
	// Watch is set even with an error, so that its fix starts the next load.
	Watch    []string `json:"watch,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Epoch is new whenever .tiltbuild is.
	Epoch string `json:"epoch"`
	// Error stops the load before any resource is declared.
	Error string     `json:"error,omitempty"`
	Table string     `json:"table,omitempty"`
	Plan  *plan.Plan `json:"plan,omitempty"`
	// Postponed names the plan's resources that are left to a later load.
	Postponed []string `json:"postponed,omitempty"`
}

// Project is what is known of the settings and provider files even if preparing fails.
type Project interface {
	// Watch returns those that were read or looked for.
	Watch() []string
	Warnings() []*finding.Finding
}

// Loader answers one load of the Tiltfile.
type Loader struct {
	Loop loop.Loop
	// TiltPID is the process that loads the Tiltfile.
	TiltPID int
	// KubeContext is Tilt's, and SettingsFile is the one that the Tiltfile names, or "".
	KubeContext, SettingsFile string
	// JoinsLoop is set if the Tilt stays up, and so is the folder's loop. That of `tilt down` does not.
	JoinsLoop bool
	// MakeTools builds what the Tiltfile asks for before preparing.
	MakeTools func(context.Context) error
	// Prepare returns the project even with an error.
	Prepare func(context.Context) (Project, *plan.Plan, error)
	// Table returns what Tilt prints of a plan.
	Table func(*plan.Plan) string
}

// Load returns what the Tiltfile needs. A mistake in the input is part of that and no error, since the Tiltfile must
// first learn what to watch for its fix.
func (l Loader) Load(ctx context.Context) (Load, error) {
	binary, err := os.Executable()
	if err != nil {
		return Load{}, err
	}
	load := Load{Binary: binary}

	// A second Tilt in the folder must touch nothing of the first one's.
	var before loop.Load
	if l.JoinsLoop {
		if err := l.Loop.Join(ctx, loop.TiltOf(l.TiltPID), l.KubeContext, l.SettingsFile); err != nil {
			load.Error = err.Error()
			return load, nil
		}
		before = l.Loop.Load()
	}
	if err := l.MakeTools(ctx); err != nil {
		return Load{}, err
	}

	began := time.Now()
	if err := l.fill(ctx, &load, before); err != nil {
		// The fix may be in a manifest, which a load that fails early has not come to.
		load.Error, load.Watch = redact.Controls(err.Error()), slices.Concat(load.Watch, before.Files)
	}
	if ctx.Err() != nil {
		return Load{}, ctx.Err()
	}
	for i, warning := range load.Warnings {
		load.Warnings[i] = redact.Controls(warning)
	}

	if l.JoinsLoop {
		if err := l.record(&load, before, began); err != nil {
			load.Warnings = append(load.Warnings, "`tilt-prepare status` will not know of this load: "+err.Error())
		}

		// This path never exists. Changing it makes Tilt set up its watches again, which it loses with a deleted .tiltbuild.
		// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/watch/watcher_naive.go#L144
		epochPath := l.Loop.WakeFile(load.Epoch)
		load.Watch = append(load.Watch, l.Loop.WakeFile(loop.TiltfileResource), epochPath)
	}
	return load, nil
}

// fill prepares, and gives the load its plan. Even with an error it fills in the warnings, and what to watch.
func (l Loader) fill(ctx context.Context, load *Load, before loop.Load) error {
	project, result, err := l.Prepare(ctx)
	load.Watch, load.Warnings = project.Watch(), finding.Texts(project.Warnings())
	if err != nil {
		return err
	}
	if err := l.checkContext(ctx, result); err != nil {
		return err
	}

	load.Warnings = finding.Texts(result.Findings)
	if failures := result.Err(); failures != nil {
		load.Warnings = append(load.Warnings, failures.Error())
	}
	load.Epoch, err = l.Loop.Mark()
	if err != nil {
		return err
	}
	if l.JoinsLoop {
		build.FindFirstSources(ctx, result)
	}

	load.Watch = result.Watch
	if err := KeepDebuggers(result, before); err != nil {
		return err
	}
	load.Plan, load.Table = ForTilt(result, before, load.Epoch), l.Table(result)
	load.Watch = slices.Clone(load.Plan.Watch)
	return nil
}

// ErrNotOnEmbedded is the error of settings that ask for the embedded cluster, under a Tilt that runs on another.
var ErrNotOnEmbedded = &finding.Finding{
	Message: "management_cluster is embedded, but Tilt was not started on that cluster",
	Cure:    "run `tilt-prepare up` in place of `tilt up`",
}

// checkContext fails unless Tilt's context is one that the plan may be applied to. For a loop, it also stores the way
// to that cluster, and the ports that the settings take.
func (l Loader) checkContext(ctx context.Context, result *plan.Plan) error {
	var guarded *kube.Context
	var err error
	switch {
	case result.Cluster.Embedded && l.KubeContext != plan.EmbeddedContext:
		return ErrNotOnEmbedded
	case !result.Cluster.Embedded && l.KubeContext != "":
		// With no context at all there is nothing to guard, and every command that writes checks again.
		guarded, err = kube.Guard("", l.KubeContext, result.Cluster.AllowedContexts)
	}
	if err != nil || !l.JoinsLoop {
		return err
	}

	return l.Loop.Update(ctx, func(record *loop.Record) error {
		for _, provider := range result.Providers {
			record.ClaimDebugPorts(provider.Name, provider.Debug)
		}
		if result.Cluster.Embedded {
			record.Kubeconfig = embedded.Of(l.Loop.Dir, io.Discard).Kubeconfig()
		}
		if record.Kubeconfig != "" || guarded == nil {
			return nil
		}
		data, err := guarded.Kubeconfig()
		if err == nil {
			record.Kubeconfig, err = l.Loop.KeepKubeconfig(data)
		}
		return err
	})
}

// record tells the loop what Tilt is given, and decides which resources are left to a later load.
func (l Loader) record(load *Load, before loop.Load, began time.Time) error {
	recorded := loop.Load{At: began, Error: load.Error, Providers: before.Providers, Resources: before.Resources, Late: before.Late, Ignored: before.Ignored}
	if load.Plan != nil {
		recorded.Providers, recorded.Ignored = load.Plan.Providers, load.Plan.Ignored
		recorded.Resources = slices.DeleteFunc(slices.Clone(load.Plan.Resources), func(r plan.Resource) bool { return r.OnDemand })

		// Only a loop's first plan starts to leave resources out, since Tilt would delete those that it already has.
		if len(before.Resources) == 0 || len(before.Late) > 0 {
			recorded.Late = tilt.LateResources(load.Plan)
		}
		recorded.LeavesLateOut = len(recorded.Late) > 0 && !l.Loop.LateResourcesAreDue()
	}

	// The user's own Starlark may set variables, and so change the manifests.
	own, _ := filepath.Glob(filepath.Join("tilt.d", "[^.]*[^~]")) // The pattern is valid.
	recorded.Files = slices.Clone(load.Watch)
	for _, path := range append(own, "tilt.d") {
		recorded.Files = append(recorded.Files, filepath.Join(string(l.Loop.Dir), path))
	}
	recorded.Files = slices.Compact(slices.Sorted(slices.Values(recorded.Files)))

	if err := l.Loop.SetLoad(recorded, load.Error+strings.Join(load.Warnings, "")); err != nil {
		return err
	}
	if recorded.LeavesLateOut {
		load.Postponed = recorded.Late
	}
	return nil
}
