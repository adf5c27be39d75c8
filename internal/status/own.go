package status

import (
	"maps"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// usersResources returns the names of those resources in Tilt that the user has declared, and that run by themselves.
func (v *view) usersResources() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(v.tilt)) {
		isOurs := name == loop.TiltfileResource || v.load.Resource(name) != nil
		if !isOurs && !v.tilt[name].IsManual() && !v.awaitsUser(name, len(v.tilt)) {
			names = append(names, name)
		}
	}
	return names
}

// awaitsUser reports whether a resource, or one that it waits for, starts only once the user clicks or enables it. depth
// bounds the chain of dependencies that is followed.
func (v *view) awaitsUser(name string, depth int) bool {
	shown := v.tilt[name]
	if shown.IsDisabled() || shown.UpdateStatus == live.StatusNone {
		return true
	}
	if !shown.WaitsForDependency() || depth == 0 {
		return false
	}
	for _, dependency := range shown.Waiting.On {
		if v.awaitsUser(dependency.Name, depth-1) {
			return true
		}
	}
	return false
}

// usersResourceState returns the verdict of a resource that the user has declared. Only Tilt knows how that stands.
func (v *view) usersResourceState(name string, shown live.Resource) verdict {
	// Tilt creates a resource a moment before it gives it a status.
	if shown.UpdateStatus == "" {
		return inProgress("waiting for Tilt to start it")
	}

	// The embedded cluster has no node, so a pod would be waited for for ever.
	if v.record.Context == plan.EmbeddedContext && shown.IsInCluster() && shown.RuntimeStatus == live.StatusPending {
		shown.RuntimeStatus = live.StatusOK
	}
	return byTilt(name, shown)
}
