package status

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// resourceState returns the verdict of a resource: one of the plan's, or one of the user's.
func (v *view) resourceState(ctx context.Context, name string) verdict {
	if found, isKnown := v.verdicts[name]; isKnown {
		return found
	}

	// Tilt refuses a cycle of dependencies, but this view is put together from several moments.
	v.verdicts[name] = inProgress("waiting for Tilt")
	v.verdicts[name] = v.findResourceState(ctx, name)
	return v.verdicts[name]
}

// subject is one of the plan's resources, with what its command and Tilt say of it. provider may be nil.
type subject struct {
	*plan.Resource
	provider *plan.Provider
	step     loop.Step
	shown    live.Resource
}

func (v *view) findResourceState(ctx context.Context, name string) verdict {
	shown, isShown := v.tilt[name]
	switch {
	case !isShown:
		return v.awaitsLoad()
	case shown.IsDisabled():
		return failed(fmt.Sprintf("%s is disabled in Tilt; run `tilt enable %s`", name, shellquote.Join(name)))
	case shown.UpdateStatus == live.StatusPending && shown.WaitsForDependency():
		return v.dependencyState(ctx, shown)
	case v.load.Resource(name) == nil:
		return v.usersResourceState(name, shown)
	}

	// These are all the questions. The resource is ready only if each gets a yes, from whoever knows.
	s := subject{v.load.Resource(name), v.load.ProviderOf(name), v.loop.Step(name), shown}
	for _, ask := range []func(context.Context, subject) verdict{
		v.isAwake,        // The system.
		v.hasDoneItsWork, // Its command, against the files.
		v.hasItsObjects,  // The API server.
		v.answersOnHost,  // The controller.
		v.answersInPod,   // The pod's supervisor.
	} {
		if found := ask(ctx, s); found.state != loop.Ready {
			return found
		}
	}
	return byTilt(name, shown)
}

// isAwake asks whether a command that has not ended can go on.
func (v *view) isAwake(_ context.Context, s subject) verdict {
	if v.asks.Processes && !s.step.Ended && s.step.Command.IsSuspended() {
		return failed(fmt.Sprintf("the command of %s is suspended; continue it with `kill -CONT %d`", s.Name, s.step.Command.PID))
	}
	return ready
}

// answersOnHost asks the controller that a step runs, which the step itself does only every few seconds.
func (v *view) answersOnHost(ctx context.Context, s subject) verdict {
	if !v.asks.Processes {
		return ready
	}
	if s.step.Child.IsSuspended() {
		return unanswered(fmt.Sprintf("it is suspended; continue it with `kill -CONT %d`", s.step.Child.PID))
	}
	if s.step.Child.PID != 0 && !s.step.Child.Alive() {
		return inProgress("its process has just ended")
	}
	if s.step.Probe != "" {
		if err := supervisor.Probe(ctx, s.step.Probe); err != nil {
			return unanswered("its health check does not pass: " + err.Error())
		}
	}
	return ready
}

// awaitsLoad is the verdict of a resource that Tilt lacks, or has in another form than our last load gave it.
func (v *view) awaitsLoad() verdict {
	if tiltfile := v.tilt[loop.TiltfileResource]; tiltfile.Failure() != "" {
		return verdict{state: loop.Failed, message: tiltfile.Failure(), isUnconfirmed: true}.about(loop.TiltfileResource)
	}
	return inProgress("waiting for Tilt to start it")
}

// dependencyState says why a resource has not had its first update.
func (v *view) dependencyState(ctx context.Context, shown live.Resource) verdict {
	var names []string
	for _, dependency := range shown.Waiting.On {
		if found := v.resourceState(ctx, dependency.Name); found.state == loop.Failed {
			// Tilt goes on as soon as the dependency has been ready once.
			cause, _, _ := strings.Cut(found.message, "\n")
			return verdict{state: loop.Failed, message: cause, isUnconfirmed: true}.about("it waits for " + dependency.Name)
		}
		names = append(names, dependency.Name)
	}
	return inProgress("waiting for " + strings.Join(names, ", "))
}

// hasDoneItsWork compares what a resource's command has done with what there is to do.
func (v *view) hasDoneItsWork(_ context.Context, s subject) verdict {
	resource, provider, step, shown := s.Resource, s.provider, s.step, s.shown
	hasDigest := step.State != "" && step.Digest == resource.Digest
	if hasDigest && step.Crashes.KeepsCrashing() && step.Binary == compile.Installed(v.loop.Dir, provider) &&
		!step.HasOtherController(provider) && step.State != loop.Ready && step.State != loop.Paused {
		return failed(step.Message)
	}
	if resource.Name == loop.WatchResource && step.State == loop.Starting && step.Message != "" {
		return unanswered(step.Message)
	}
	if step.State == loop.Starting || shown.IsBusy() {
		if step.Ended {
			step.Message = ""
		}
		return inProgress(cmp.Or(step.Message, resource.Name+" is in progress"))
	}

	change := v.changeSince(resource, provider, step)
	isOutdated := change != "" || !hasDigest
	switch {
	case resource.Manual && isOutdated && step.Ended:
		found := awaitsClick(resource.Name)
		if step.State == loop.Failed {
			found.message += "\n" + step.Message
		}
		return found
	case !hasDigest && shown.Failure() != "":
		// Tilt may have failed before it came to the command, as in building an image.
		return byTilt(resource.Name, shown)
	case !hasDigest:
		return v.awaitsLoad()
	case change != "":
		// A controller that runs notices a new binary by itself, and keeps its debugger that way.
		if step.Ended && change != changeIsDue {
			v.missed = append(v.missed, missed{resource.Name, step.At.String() + change})
		}
		return inProgress(resource.Name + " has yet to take up a change")
	case step.State == loop.Ready && step.Ended && resource.Serve != nil:
		// Tilt has ended it to start it anew, unless somebody else has.
		if shown.Failure() != "" {
			return byTilt(resource.Name, shown)
		}
		return inProgress(resource.Name + " is starting again")
	}
	return verdict{state: step.State, message: step.Message}
}

// changeIsDue is the change of a resource that WakeDue sees to.
const changeIsDue = "a new try"

// changeSince returns a digest of what a step should have worked on, or "" if that is what it did work on.
func (v *view) changeSince(resource *plan.Resource, provider *plan.Provider, step loop.Step) string {
	switch {
	case provider == nil:
	case resource.Delete == nil && resource.Serve == nil:
		if now := v.loop.ChangedSources(step, provider); now != "" {
			return now
		}
		if step.State == loop.Ready && provider.Build.Generate != nil {
			return v.changeOfGenerator(provider)
		}
	case v.loop.IsDue(v.load, resource, step):
		return changeIsDue
	case resource.Serve != nil && step.Binary != compile.Installed(v.loop.Dir, provider):
		return "a new binary"
	case !step.Ended && step.State != loop.Stale && step.HasOtherController(provider):
		return "changed manifests"
	}
	return ""
}

// changeOfGenerator returns a digest of the files for which a provider's generator is due, or "". Tilt does not watch
// all of them for the build: a generated manifest is away for a while whenever the user runs the generator.
func (v *view) changeOfGenerator(provider *plan.Provider) string {
	g := compile.Generator{Dir: v.loop.Dir, Owner: provider, Others: v.load.Providers}
	if inputs, outputs := g.Changes(g.Last()); len(inputs)+len(outputs) > 0 {
		return digest.Of(inputs, outputs)
	}
	return ""
}

// answersInPod asks the supervisor in a provider's pod, since a live update is no step of ours.
func (v *view) answersInPod(ctx context.Context, s subject) verdict {
	resource, provider, shown := s.Resource, s.provider, s.shown
	if resource.Image == nil || resource.Delete == nil || v.asks.Pod == nil {
		return ready
	}

	status, isCurrent, err := v.asks.Pod(ctx, provider)
	hasFailed := status.HasFailed() || shown.Failure() != ""
	switch {
	case err == nil && isCurrent && status.Problem != "" && hasFailed:
		v.crashed = append(v.crashed, provider.Name)
		return failed(fmt.Sprintf("%s; `tilt logs %s` has its log", status.Problem, shellquote.Join(resource.Name)))
	case shown.Failure() != "":
		return byTilt(resource.Name, shown)
	case err != nil:
		return unanswered(err.Error())
	case !isCurrent && resource.Manual:
		return awaitsClick(resource.Name)
	case !isCurrent:
		return inProgress("the new binary is on its way into the pod")
	case status.Problem != "":
		return inProgress(status.Problem)
	case status.Paused != "":
		return verdict{state: loop.Paused, message: status.Paused}
	}
	return ready
}

// awaitsClick is the verdict of a resource with `trigger_mode: manual` that has a change to take up.
func awaitsClick(name string) verdict {
	message := fmt.Sprintf("it waits for a click on %s, or for `tilt trigger %s`", name, shellquote.Join(name))
	return verdict{state: loop.Failed, message: message, isUnconfirmed: true}
}

// byTilt returns the verdict that a resource's colour stands for.
func byTilt(name string, shown live.Resource) verdict {
	switch {
	case shown.IsBusy():
		return inProgress(name + " is in progress")
	case shown.Failure() != "":
		return verdict{state: loop.Failed, message: shown.Failure(), isUnconfirmed: true}
	case shown.UpdateStatus == live.StatusNone:
		return awaitsClick(name)
	case !shown.IsGreen():
		return inProgress(name + " is not ready in Tilt yet")
	}
	return ready
}
