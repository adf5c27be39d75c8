package loop

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// State is how a provider, or the whole loop, stands.
type State string

// The states.
const (
	// Building and Starting are on their way.
	Building State = "building"
	Starting State = "starting"
	// Ready runs the code and the manifests that are on disk now, and answers.
	Ready State = "ready"
	// Paused is stopped in a debugger.
	Paused State = "paused"
	// Stale is an old process that serves, since the new code or manifests cannot take its place.
	Stale State = "stale"
	// Failed has ended, or lacks something.
	Failed State = "failed"
	// Stopped has no loop.
	Stopped State = "stopped"
)

// Step is what the command of one Tilt resource says of itself.
type Step struct {
	// At is when the command began.
	At time.Time `json:"at"`
	// Digest is the one that Tilt's resource had then.
	Digest string `json:"digest"`
	// Command is the command's process.
	Command Process `json:"command,omitzero"`
	// State is Starting, Ready, Paused, Stale or Failed. A command that has done its work and ended is Ready.
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	// Sources is, for a build, the digest of the files that it compiled.
	Sources string `json:"sources,omitempty"`
	// Binary is, for a provider's other steps, the build that was installed when they used it.
	Binary string `json:"binary,omitempty"`
	// Controller is, for a process on the host, the digest of what it is started with.
	Controller string `json:"controller,omitempty"`
	// Unprepared is set if the provider's manifests were broken at that time.
	Unprepared bool `json:"unprepared,omitempty"`
	// Probe is the address of a running controller's health check, and Crashes are those of its binary.
	Probe   string             `json:"probe,omitempty"`
	Crashes supervisor.Crashes `json:"crashes,omitzero"`
	// Metrics is the address of its metrics, or "" if that is not known.
	Metrics string `json:"metrics,omitempty"`
	// Child is the process that runs a controller: its own, or Delve's.
	Child Process `json:"child,omitzero"`
	// Launched is when the controller's present process began.
	Launched time.Time `json:"launched,omitzero"`
	// Ended is set if the command has ended. EndedAt says when, unless it was killed.
	Ended   bool      `json:"ended,omitempty"`
	EndedAt time.Time `json:"ended_at,omitzero"`

	// RetryAt is when a command that has failed wants to run again. It cannot wait for that itself, since only its end
	// turns the resource red.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Succeeded is when the command applied or started its provider.
	Succeeded time.Time `json:"succeeded,omitzero"`
	// ImageChanged is when a build changed more of a pod's image than a live update can bring.
	ImageChanged time.Time `json:"image_changed,omitzero"`

	// StopRequest and PageURL are the watcher's.
	StopRequest StopRequest `json:"stop_request,omitzero"`
	PageURL     string      `json:"page_url,omitempty"`
}

// HasOtherController reports whether the step's process was started with other arguments, variables or mounted objects
// than a provider has.
func (s Step) HasOtherController(provider *plan.Provider) bool {
	return s.Controller != "" && provider.Controller != nil && s.Controller != digest.Of(provider.Controller)
}

const stepsFolder = "steps"

// StepsFolder returns the folder whose files change whenever a step or the load does.
func (l Loop) StepsFolder() string { return l.current(stepsFolder) }

func (l Loop) stepFile(resource, ending string) string {
	return l.current(stepsFolder, url.PathEscape(resource)+ending)
}

// Step returns what a resource's command last said. Its State is "" if it has not run.
func (l Loop) Step(resource string) Step {
	// The command holds its lock from before its first word until after its last. So it was killed if it had not
	// ended both before and after the lock was found free.
	var step, again Step
	if !files.ReadJSON(l.stepFile(resource, ".json"), &step) || step.Ended || files.IsLocked(l.stepFile(resource, ".lock")) {
		return step
	}
	if files.ReadJSON(l.stepFile(resource, ".json"), &again) && !again.Ended && again.At.Equal(step.At) {
		again.State, again.Message, again.Ended = Failed, "its command was killed; a click on "+resource+" starts it again", true
	}
	return again
}

// AwaitSteps waits until the commands of all resources have ended, which Tilt does not do.
func (l Loop) AwaitSteps(ctx context.Context) error {
	for _, entry := range files.ListOrEmpty(l.current(stepsFolder)) {
		if name, isLock := strings.CutSuffix(entry.Name(), ".lock"); isLock {
			unlock, err := files.Lock(ctx, l.current(stepsFolder, entry.Name()), name+" to end")
			if err != nil {
				return err
			}
			unlock()
		}
	}
	return nil
}
