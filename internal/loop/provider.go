package loop

import (
	"context"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Parts are the Tilt resources of one provider. Any of them may be nil.
type Parts struct {
	Build, Apply, Run *plan.Resource
}

// All returns the resources that there are, in the order in which they run.
func (p Parts) All() []*plan.Resource {
	return slices.DeleteFunc([]*plan.Resource{p.Build, p.Apply, p.Run}, func(r *plan.Resource) bool { return r == nil })
}

// PartsOf finds a provider's resources by the commands that they run.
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

// ControllerStep returns the step that runs a provider's controller on the host. It is empty if Tilt has not started one.
func (l Loop) ControllerStep(provider string) Step {
	if run := PartsOf(l.Load().Resources, provider).Run; run != nil {
		return l.Step(run.Name)
	}
	return Step{}
}

func (l Loop) controllerLock(provider string) string { return l.path("controllers", provider) }

// HoldController keeps a second process of a provider from running in this folder, until release is called.
func (l Loop) HoldController(ctx context.Context, provider string) (release func(), err error) {
	return files.Lock(ctx, l.controllerLock(provider), "the earlier run of "+provider+" to end")
}

// RunsController reports whether a provider's controller is being run on the host, by Tilt or by hand.
func (l Loop) RunsController(provider string) bool { return files.IsLocked(l.controllerLock(provider)) }
