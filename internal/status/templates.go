package status

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
)

const (
	// lateEvery is the time between two looks at whether the templates' turn has come.
	lateEvery = time.Second
	// latePatience is how long after a load the templates wait for a provider that is built and does not become ready.
	latePatience = time.Minute
)

// lacksTemplates reports whether one of the late resources is not in Tilt yet. One that Tilt has created and not yet
// taken up has no status.
func (v *view) lacksTemplates() bool {
	return slices.ContainsFunc(v.load.Late, func(name string) bool { return v.tilt[name].UpdateStatus == "" })
}

// isAddingTemplates reports whether Tilt's load is the long one that adds them. It makes no provider less ready.
func (v *view) isAddingTemplates() bool { return v.loop.LateResourcesAreDue() && v.lacksTemplates() }

// includeTemplates keeps the loop on its way until Tilt has all resources, so that a script which has waited finds
// them. A Tiltfile that fails adds none.
func (v *view) includeTemplates(report *Report) {
	if !v.lacksTemplates() || v.tiltfileState().state == loop.Failed {
		return
	}

	report.lacksOnlyTemplates = report.IsSettled()
	if found := inProgress("Tilt is adding the templates' resources"); report.include(found) {
		report.Message = found.message
	}
}

// AwaitProviders returns once the templates' resources can no longer hold up a provider: when each is ready, has
// failed, or is built and takes long to start.
func (o *Observer) AwaitProviders(ctx context.Context) error {
	isBuilding := func(each Provider) bool { return each.State == loop.Building }
	return wait.PollUntilContextCancel(ctx, lateEvery, false, func(ctx context.Context) (bool, error) {
		report := o.Look(ctx)
		isStuck := !slices.ContainsFunc(report.Providers, isBuilding) && time.Since(o.Loop.Load().At) > latePatience
		return report.IsSettled() || report.lacksOnlyTemplates || isStuck, nil
	})
}
