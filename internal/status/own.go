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
		shown := v.tilt[name]
		isOurs := name == loop.TiltfileResource || v.plannedResource(name) != nil
		awaitsUser := shown.IsManual() || shown.IsDisabled() || shown.UpdateStatus == live.StatusNone
		if !isOurs && !awaitsUser {
			names = append(names, name)
		}
	}
	return names
}

// usersResourceState returns the verdict of a resource that the user has declared. Only Tilt knows how that stands.
func (v *view) usersResourceState(name string, shown live.Resource) verdict {
	// The embedded cluster has no node, so a pod would be waited for for ever.
	if v.record.Context == plan.EmbeddedContext && shown.IsInCluster() && shown.RuntimeStatus == live.StatusPending {
		shown.RuntimeStatus = live.StatusOK
	}
	return byTilt(name, shown)
}
