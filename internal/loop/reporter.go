package loop

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// maxTail is how many of its last lines a failed command's message has. A panic or a compiler's errors fit.
const maxTail = 40

// maxLineLength is how much of each of those lines it has.
const maxLineLength = 1000

// Reporter keeps a Step up to date. Its methods do nothing on nil, which is what a command that a person runs has.
//
// A report that cannot be stored does not fail the command: `status` then goes by what Tilt knows.
type Reporter struct {
	loop     Loop
	resource string
	unlock   func()

	mu   sync.Mutex
	step Step
	// pipe is the one that Tilt's probe waits on. It is open while the command is ready.
	pipe *os.File
	// tail holds the command's last lines, which lines gives it.
	tail  []string
	lines command.LineWriter
}

// BeginStep reports that a resource's command has begun.
func (l Loop) BeginStep(ctx context.Context, resource, digest string) (*Reporter, error) {
	if err := os.MkdirAll(l.path(), 0o700); err != nil {
		return nil, err
	}
	unlock, err := files.Lock(ctx, l.stepFile(resource, ".lock"), "the earlier command of "+resource)
	if err != nil {
		return nil, err
	}

	// A controller that is started again after a crash goes on counting.
	r := &Reporter{loop: l, resource: resource, unlock: unlock}
	r.lines.Take = r.takeLine
	before := l.Step(resource)
	r.Update(func(step *Step) {
		*step = Step{At: time.Now(), Digest: digest, Command: ProcessOf(os.Getpid()), State: Starting}
		if before.Digest == digest && before.Crashes.Count > 0 {
			step.Binary, step.Controller = before.Binary, before.Controller
			step.Crashes, step.Message = before.Crashes, before.Message
		}
	})
	return r, nil
}

// Update changes the step, stores it, and tells Tilt's probe whether it is ready.
func (r *Reporter) Update(change func(*Step)) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.step)
	r.store()
}

func (r *Reporter) store() {
	_ = files.WriteJSON(r.loop.stepFile(r.resource, ".json"), r.step, files.Private)
	isGreen := r.step.State == Ready || r.step.State == Paused
	r.tellProbe(!r.step.Ended && isGreen)
}

// Set gives the step a state and a message.
func (r *Reporter) Set(state State, message string) {
	r.Update(func(step *Step) { step.State, step.Message = state, message })
}

// Using reports that the command starts anew with a build. What was printed or counted for another no longer counts.
func (r *Reporter) Using(binary string) {
	r.Update(func(*Step) { r.startAnew(binary, false) })
}

// Starts is Using for the command that runs a provider's controller on the host.
func (r *Reporter) Starts(provider *plan.Provider) {
	r.Update(func(step *Step) {
		r.startAnew(compile.Installed(r.loop.Dir, provider), step.HasOtherController(provider))
		step.Controller = digest.Of(provider.Controller)
	})
}

// startAnew makes the change of Using, within an Update.
func (r *Reporter) startAnew(binary string, hasOtherController bool) {
	if r.step.Binary != binary || hasOtherController {
		r.step.Crashes, r.step.Message = supervisor.Crashes{}, ""
	}
	r.step.State, r.step.Binary, r.tail = Starting, binary, nil
}

// RetryAfter has the resource updated again after this command has failed, and reports whether it will be.
func (r *Reporter) RetryAfter(delay time.Duration) bool {
	r.Update(func(step *Step) { step.RetryAt = time.Now().Add(delay) })
	return r != nil
}

// Succeed reports that the command has applied or started its provider. A start after a crash does not count, or two
// controllers that keep crashing would start each other with no pause.
func (r *Reporter) Succeed() {
	r.Update(func(step *Step) {
		if step.Crashes.Count == 0 {
			step.Succeeded = time.Now()
		}
	})
}

// Write takes the command's log, with its secrets masked.
func (r *Reporter) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lines.Write(data)
}

// takeLine keeps a line of the log.
func (r *Reporter) takeLine(line string) {
	r.tail = append(r.tail[max(0, len(r.tail)-maxTail+1):], shortened(line))
}

// NoteWait makes a line the message of a step that is starting.
func (r *Reporter) NoteWait(line string) {
	r.Update(func(step *Step) {
		if step.State == Starting {
			step.Message = shortened(line)
		}
	})
}

func shortened(line string) string { return line[:min(len(line), maxLineLength)] }

// End reports that the command has ended. failure is its error with the secrets masked, or "".
func (r *Reporter) End(failure string) {
	defer r.unlock()
	r.Update(func(step *Step) {
		step.State, step.Message, step.Ended, step.EndedAt = Ready, "", true, time.Now()
		if failure != "" {
			// The error may have quoted the last lines already.
			tail := slices.DeleteFunc(slices.Clone(r.tail), func(line string) bool { return strings.Contains(failure+"\n", "\n  "+line+"\n") })
			step.State, step.Message = Failed, strings.Join(append([]string{failure}, tail...), "\n")
			step.RetryAt = cmp.Or(retryTimeFor(step.Message), step.RetryAt)
		}
	})
}
