package status

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ShowCrashes turns the resource of a pod red while its controller keeps crashing, and green again if that passes.
//
// To Tilt a pod that is not ready is merely pending, and only a failing command is red. So this has Tilt repeat the
// live update, which the supervisor fails for as long as that binary keeps crashing. Unlike an apply, that leaves Tilt
// its pod, with the log and the ports.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/store/runtime_state.go#L124
func (o *Observer) ShowCrashes(ctx context.Context) {
	load := o.Loop.Load()
	if !slices.ContainsFunc(load.Resources, func(r plan.Resource) bool { return r.Image != nil }) {
		return
	}
	resources, _ := o.tilt.Resources(ctx, o.Loop.Record().Tilt) // The next call tries again.

	for i, provider := range load.Providers {
		apply := loop.PartsOf(load.Resources, provider.Name).Apply
		if apply == nil || apply.Image == nil || apply.Manual {
			continue
		}

		// Asking costs a process in the pod, so one that is green is left alone.
		shown := resources[apply.Name]
		isPending := shown.UpdateStatus == live.StatusOK && shown.RuntimeStatus == live.StatusPending
		isRed := shown.UpdateStatus == live.StatusError && strings.Contains(shown.Failure(), supervisor.ReloadCommand[0])
		if !isPending && !isRed {
			continue
		}

		status, isCurrent, err := o.Asks.Pod(ctx, &load.Providers[i])
		shouldBeRed := isPending && status.HasFailed()
		shouldBeGreen := isRed && status.Problem == ""
		hasWrongColour := shouldBeRed || shouldBeGreen
		if err == nil && isCurrent && hasWrongColour {
			_ = os.Chtimes(apply.Image.SyncFrom, time.Time{}, time.Now()) // The next round tries again.
		}
	}
}
