package loop

import (
	"errors"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Parts are the Tilt resources of one provider. Any of them may be nil.
type Parts struct {
	Build, Apply, Run *plan.Resource
}

// PartsOf finds a provider's resources by the verbs that they run.
func PartsOf(resources []plan.Resource, provider string) (parts Parts) {
	for i := range resources {
		switch r := &resources[i]; {
		case slices.Equal(r.Update, []string{"build", provider}):
			parts.Build = r
		case slices.Equal(r.Update, []string{"apply", provider}):
			parts.Apply = r
		case slices.Equal(r.Serve, []string{"run", provider}):
			parts.Run = r
		}
	}
	return parts
}

// MayNowSucceed reports whether a step has failed with another binary than the provider's installed one, or with
// manifests that a later load has found mended or changed.
func (l Loop) MayNowSucceed(step Step, provider *plan.Provider, loaded time.Time) bool {
	if step.State != Failed {
		return false
	}
	isMended := step.Unprepared && provider.Error == ""
	if loaded.After(step.At) && (isMended || step.HasOtherController(provider)) {
		return true
	}
	return step.Binary != compile.Installed(l.Dir, provider)
}

// ChangedSources returns the digest of a provider's sources, or "" if they are those that a build's step compiled.
func (l Loop) ChangedSources(build Step, provider *plan.Provider) string {
	if build.Sources == "" {
		return ""
	}
	if now := compile.SourcesDigest(l.Dir, provider, time.Time{}); now != build.Sources {
		return now
	}
	return ""
}

// Provider returns one of the load's providers, or nil.
func (load Load) Provider(name string) *plan.Provider {
	return (&plan.Plan{Providers: load.Providers}).Provider(name)
}

// WakeFailed has Tilt apply and run a provider again where that has failed and may now succeed. Tilt would not by
// itself: it starts no command that has ended, and after a failed apply it holds a new binary for a live update that
// never comes. Each step calls this when it has ended, so the last of two that overlap sees the other's outcome.
func (l Loop) WakeFailed(name string) error {
	load := l.Load()
	return l.wakeSteps(load, name, func(step Step) bool { return l.MayNowSucceed(step, load.Provider(name), load.At) })
}

// wakeSteps has Tilt update a provider's apply and its run, each if its step is due.
func (l Loop) wakeSteps(load Load, provider string, isDue func(Step) bool) error {
	parts := PartsOf(load.Resources, provider)
	for _, resource := range []*plan.Resource{parts.Apply, parts.Run} {
		if resource == nil {
			continue
		}
		if step := l.Step(resource.Name); isDue(step) {
			if err := l.Wake(resource.Name, step.At.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

// ControllerStep returns the step that runs a provider's controller on the host. It is empty if Tilt has not started one.
func (l Loop) ControllerStep(provider string) Step {
	if run := PartsOf(l.Load().Resources, provider).Run; run != nil {
		return l.Step(run.Name)
	}
	return Step{}
}

// WakeOthers has Tilt try again the other providers that have failed, since they may have lacked what this one now
// gives. A start after a crash wakes none, or two that keep crashing would start each other with no pause.
func (r *Reporter) WakeOthers(provider string) (err error) {
	isFresh := false
	r.Update(func(step *Step) { isFresh = step.Crashes.Count == 0 })
	if !isFresh {
		return nil
	}

	load := r.loop.Load()
	for _, other := range load.Providers {
		if other.Name != provider && other.Error == "" {
			err = errors.Join(err, r.loop.wakeSteps(load, other.Name, func(step Step) bool { return step.State == Failed && step.Ended }))
		}
	}
	return err
}
