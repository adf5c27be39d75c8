package status

import (
	"context"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// verdict is how one resource or provider stands.
type verdict struct {
	state   loop.State
	message string
	// isUnconfirmed is set for a failure that only Tilt knows of. Its cause may have been fixed a moment ago.
	isUnconfirmed bool
	// isUnanswered is set if nothing is at work, and it only waits for something to answer or to go.
	isUnanswered bool
}

var ready = verdict{state: loop.Ready}

func inProgress(message string) verdict { return verdict{state: loop.Starting, message: message} }

func unanswered(message string) verdict {
	return verdict{state: loop.Starting, message: message, isUnanswered: true}
}

func failed(message string) verdict { return verdict{state: loop.Failed, message: message} }

func (v verdict) isInProgress() bool { return v.state == loop.Starting || v.state == loop.Building }

// about returns the verdict with a resource's name before its message.
func (v verdict) about(name string) verdict {
	v.message = name + ": " + v.message
	return v
}

// missed is a change that Tilt has not acted on.
type missed struct{ resource, reason string }

// view is one look at a running loop.
type view struct {
	loop   loop.Loop
	record loop.Record
	load   loop.Load
	tilt   map[string]live.Resource
	asks   Asks

	// verdicts holds the verdicts so far, by resource.
	verdicts map[string]verdict
	missed   []missed
	// deleted are the applied objects that are gone or going, and toRestore has one for each step that lacks some.
	deleted   []kube.Deleted
	toRestore []manifest.Instance
	// crashed names the providers whose pod has no controller running, which Tilt takes some seconds to learn.
	crashed []string
}

// fill finds the state of the providers, and all else that the loop runs.
func (v *view) fill(ctx context.Context, report *Report) {
	v.verdicts = map[string]verdict{}
	cluster := v.askCluster(ctx)
	own := make([]verdict, len(v.load.Providers))
	for i := range own {
		own[i] = v.providerState(ctx, &v.load.Providers[i])
	}

	// The Tiltfile comes after the builds, since a generator that has just ended may have rewritten manifests.
	tiltfile := v.tiltfileState()
	others := []verdict{tiltfile}
	if tiltfile.state == loop.Failed && len(v.load.Resources) > 0 {
		others[0].state = loop.Stale // Tilt keeps the resources of the last load that worked.
	}
	for _, resource := range v.load.Resources {
		isWatch := resource.Name == loop.WatchResource
		isDisabledWatch := isWatch && v.tilt[resource.Name].IsDisabled()
		if v.load.ProviderOf(resource.Name) != nil || isDisabledWatch {
			continue
		}
		found := v.resourceState(ctx, resource.Name).about(resource.Name)
		if isWatch && found.state != loop.Ready {
			cluster = found
		}
		others = append(others, overruled(found, tiltfile))
	}
	others = append(others, overruled(cluster, tiltfile))

	// A resource of the user's may itself wait for the loop.
	if names := v.usersResources(); len(names) > 0 && !v.record.Tilt.HasStartedThisProcess() {
		for _, name := range names {
			others = append(others, overruled(v.resourceState(ctx, name).about(name), tiltfile))
		}
	}
	for _, found := range others {
		if report.include(found) {
			report.Message = found.message
		}
	}

	// No provider is ready while the Tiltfile or the cluster is not. It is stale if its old process serves.
	for i, found := range own {
		provider := &v.load.Providers[i]
		found = overruled(found, tiltfile)
		isPausedBehind := found.state == loop.Paused && tiltfile.state != loop.Ready
		if found.state == loop.Ready || isPausedBehind {
			found = tiltfile
		}
		if found.state == loop.Failed && v.serves(provider) {
			found.state = loop.Stale
		}
		if found.state == loop.Ready && cluster.state != loop.Ready {
			found = cluster
		}
		if found.state == loop.Ready {
			found.message = v.whyNoProcessRuns(provider)
		}
		report.include(found)
		report.Providers = append(report.Providers, Provider{provider.Name, found.state, found.message, provider.Debug.Port})
	}
}

// overruled returns a verdict, unless it is a failure that the next load of the Tiltfile may fix.
func overruled(found, tiltfile verdict) verdict {
	if found.state == loop.Failed && tiltfile.isInProgress() {
		return tiltfile
	}
	return found
}

// tiltfileState tells whether Tilt has loaded the settings and the manifests that are on disk.
func (v *view) tiltfileState() verdict {
	const name = loop.TiltfileResource
	shown := v.tilt[name]
	isLoading := shown.IsBusy() && !v.isAddingTemplates()
	awaitsFirstLoad := v.load.At.IsZero() && shown.Failure() == ""
	if isLoading || awaitsFirstLoad {
		return inProgress("Tilt is loading the settings and the manifests")
	}

	// The user's own Starlark may fail before ours is reached, and then no load will ever be recorded.
	content := v.loop.ContentOf(v.load.Files, time.Time{})
	isOutdated := content != v.load.Content
	if isOutdated && !v.load.At.IsZero() {
		v.missed = append(v.missed, missed{name, v.load.At.String() + content})
	}
	switch {
	case !isOutdated && v.load.Error != "":
		return failed(v.load.Error)
	case shown.Failure() != "":
		return verdict{state: loop.Failed, message: shown.Failure(), isUnconfirmed: true}.about(name)
	case isOutdated:
		return inProgress("the settings or the manifests have changed")
	}
	return ready
}

// providerState returns the verdict of the first of a provider's steps that is not ready.
func (v *view) providerState(ctx context.Context, provider *plan.Provider) verdict {
	parts := loop.PartsOf(v.load.Resources, provider.Name)
	for _, part := range parts.All() {
		found := v.resourceState(ctx, part.Name)
		if part == parts.Build && found.isInProgress() {
			found.state = loop.Building
		}

		// The old process serves while the code is broken, and needs its objects.
		if part == parts.Build && found.state == loop.Failed && parts.Apply != nil && len(v.deleted) > 0 {
			v.resourceState(ctx, parts.Apply.Name)
		}
		if found.state != loop.Ready {
			return found
		}
	}
	return ready
}

// whyNoProcessRuns returns the message of a provider whose objects are all that the loop has of it, and otherwise "".
func (v *view) whyNoProcessRuns(provider *plan.Provider) string {
	parts := loop.PartsOf(v.load.Resources, provider.Name)
	isUsersToRun := parts.Build != nil && parts.Build.Image != nil
	switch {
	case parts.Run != nil, provider.HasWorkloads, isUsersToRun:
		return ""
	case v.record.Context == plan.EmbeddedContext:
		return "no process of it runs: it has no controller on this machine, and the embedded cluster runs no pods"
	}
	return "no process of it runs: its manifests have no workload"
}

// serves reports whether a process of a provider runs and is ready, however old it is.
func (v *view) serves(provider *plan.Provider) bool {
	parts := loop.PartsOf(v.load.Resources, provider.Name)
	if parts.Run != nil {
		step := v.loop.Step(parts.Run.Name)
		isServing := step.State == loop.Ready || step.State == loop.Paused || step.State == loop.Stale
		return !step.Ended && isServing && !step.Command.IsSuspended()
	}
	return parts.Apply != nil && v.tilt[parts.Apply.Name].RuntimeStatus == live.StatusOK && !slices.Contains(v.crashed, provider.Name)
}
