package status

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// catchUpEvery is how often the watcher compares the files with what Tilt has acted on, which means reading them, and
// the applied objects with the cluster's.
const catchUpEvery = 10 * time.Second

// Waker compares what should be with what is, and has Tilt update the resources that are behind. Nothing else writes a
// wake file: a command only says in its own step what it has done.
type Waker struct {
	Observer *Observer

	// missedSince holds, for each change that Tilt has not acted on, when that was first seen.
	missedSince map[missed]time.Time
}

// RunWaker wakes a loop's resources until the context ends. It is part of `watch`.
func RunWaker(ctx context.Context, l loop.Loop) error {
	// Asking a pod starts a process in it, and no answer of a process would be a reason to wake a resource.
	ofPods := NewObserver(l)
	waker := &Waker{Observer: &Observer{Loop: l, Asks: Asks{Cluster: ofPods.Asks.Cluster, Deleted: ofPods.Asks.Deleted}}}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return followSteps(ctx, l) })
	group.Go(func() error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			waker.catchUp(ctx)
			if len(waker.missedSince) > 0 {
				select {
				case <-ctx.Done():
				case <-time.After(noticeTime):
					waker.catchUp(ctx)
				}
			}
			ofPods.ShowCrashes(ctx)
		}, catchUpEvery)
		return nil
	})
	return group.Wait()
}

// followSteps calls WakeDue whenever a step changes, and when a time to retry comes.
func followSteps(ctx context.Context, l loop.Loop) error {
	for ctx.Err() == nil {
		nextRetry := WakeDue(l)
		untilRetry, cancel := context.WithDeadline(ctx, cmp.Or(nextRetry, time.Now().Add(time.Hour)))
		err := files.Await(untilRetry, l.StepsFolder(), func() bool { return !WakeDue(l).Equal(nextRetry) })
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// WakeDue wakes the resources that the steps and the load show to be due. It returns the next time at which a retry
// becomes due, or the zero time.
func WakeDue(l loop.Loop) (nextRetry time.Time) {
	// This comes first, so that each retry is either due below or returned.
	now := time.Now()
	noteRetry := func(at time.Time) {
		isFirst := nextRetry.IsZero() || at.Before(nextRetry)
		if at.After(now) && isFirst {
			nextRetry = at
		}
	}

	load := l.Load()
	noteRetry(load.RetryAt)
	wantsRetry := !load.RetryAt.IsZero() && !load.RetryAt.After(now)
	wantsLate := load.LeavesLateOut && l.LateResourcesAreDue()
	if wantsRetry || wantsLate {
		wake(l, loop.TiltfileResource, load.At.String())
	}

	for i, resource := range load.Resources {
		step := l.Step(resource.Name)
		noteRetry(step.RetryAt)
		if l.IsDue(load, &load.Resources[i], step) {
			wake(l, resource.Name, step.At.String())
		}
	}
	return nextRetry
}

// catchUp is WakeDue, and also wakes the resources whose files have changed some time ago without Tilt acting on it, or
// whose objects were deleted. It returns how the loop stands. Tilt's watcher loses a folder that is replaced.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/watch/watcher_naive.go#L144
func (w *Waker) catchUp(ctx context.Context) Report {
	l := w.Observer.Loop
	report, changes := w.Observer.look(ctx)
	if report.State != loop.Stopped {
		WakeDue(l)
	}

	since := map[missed]time.Time{}
	for _, change := range changes {
		since[change] = cmp.Or(w.missedSince[change], time.Now())
		if time.Since(since[change]) > noticeTime {
			wake(l, change.resource, change.reason)
		}
	}
	w.missedSince = since
	return report
}

// wake makes Tilt update a resource, once for each reason.
func wake(l loop.Loop, resource, reason string) {
	_ = files.Write(l.WakeFile(resource), []byte(reason), files.Public) // The next round tries again.
}
