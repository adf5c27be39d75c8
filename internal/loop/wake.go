package loop

import (
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const wakeFolder = "wake"

// WakeFile returns the file whose change makes Tilt update a resource.
func (l Loop) WakeFile(resource string) string { return l.path(wakeFolder, url.PathEscape(resource)) }

// IsDue reports whether a resource's command should run again, though nothing that Tilt watches has changed. Tilt starts
// no command again that has ended, and after a failed apply it holds a new binary for a live update that never comes.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/local/servercontroller.go#L272
// and https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/buildcontrol/build_control.go#L500
func (l Loop) IsDue(load Load, resource *plan.Resource, step Step) bool {
	// Tilt runs a resource by itself that has another digest now.
	if step.State == "" || step.Digest != resource.Digest {
		return false
	}
	if step.Ended && !step.RetryAt.IsZero() && time.Now().After(step.RetryAt) {
		return true
	}
	provider := load.ProviderOf(resource.Name)
	if provider == nil {
		return false
	}

	build := PartsOf(load.Resources, provider.Name).Build
	switch {
	case build != nil && resource.Name == build.Name:
		return false
	case build != nil && resource.Image != nil && l.Step(build.Name).ImageChanged.After(step.At):
		return true
	case step.State != Failed:
		return false
	}
	return l.hasNewInput(step, provider, load.At) || l.missedASuccess(load, provider, step)
}

// hasNewInput reports whether a step had another binary than the provider's installed one, or manifests that a later
// load has found fixed or changed.
func (l Loop) hasNewInput(step Step, provider *plan.Provider, loaded time.Time) bool {
	isFixed := step.Unprepared && provider.Error == ""
	hasNewManifests := isFixed || step.HasOtherController(provider)
	if hasNewManifests && loaded.After(step.At) {
		return true
	}
	return step.Binary != compile.Installed(l.Dir, provider)
}

// missedASuccess reports whether any provider has been applied or started since a step ended. The step may have failed
// for want of that provider's CRDs or webhooks.
func (l Loop) missedASuccess(load Load, provider *plan.Provider, step Step) bool {
	if provider.Error != "" || step.EndedAt.IsZero() {
		return false
	}
	return slices.ContainsFunc(load.Resources, func(other plan.Resource) bool {
		return l.Step(other.Name).Succeeded.After(step.EndedAt)
	})
}

// fullDiskRetry is the time between two attempts while the disk is full.
const fullDiskRetry = 5 * time.Second

// retryTimeFor returns when to try again after a failure, or the zero time. Only a full disk calls for that, since its fix
// changes no watched file. The message may be another program's, so this goes by the system's words.
func retryTimeFor(failure string) time.Time {
	if strings.Contains(failure, syscall.ENOSPC.Error()) || strings.Contains(failure, syscall.EDQUOT.Error()) {
		return time.Now().Add(fullDiskRetry)
	}
	return time.Time{}
}
