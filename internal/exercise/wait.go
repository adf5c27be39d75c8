package exercise

import (
	"context"
	"fmt"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// restTime is how long nothing must change for the controllers to have had their turn. That is no proof that they are
// done, so whatever can be expected is waited for instead.
var restTime = 3 * time.Second

// maxPatiences bounds a wait in which something new keeps happening, as a multiple of its patience.
var maxPatiences time.Duration = 15

const (
	// maxNudges bounds the nudges of one wait.
	maxNudges = 15
	// thoroughEvery is the time between two looks at all kinds. Those between list only the kinds that the life has had.
	thoroughEvery = 3 * time.Second
	// nudgeAnnotation gets a new value on each nudge.
	nudgeAnnotation = "tilt-prepare/nudge"
)

// problem is one way in which the world is not as expected.
type problem struct {
	// object is empty for what is outside the cluster, and resource is then its line in the inventory.
	object   manifest.Ref
	resource string
	text     string
}

// expectation is a state to wait for.
type expectation struct {
	// text says what is expected, and fix what a provider does to get there.
	text, fix string
	// problems returns what is not so yet, the most telling first.
	problems func(*snapshot) []problem
}

// watch looks until there is no problem, or until nothing new has happened for some time. It returns its last look, which
// is always a thorough one.
func (r *run) watch(ctx context.Context, patience time.Duration, problemsOf func(*snapshot) []problem) (*snapshot, []problem, error) {
	began := r.clock.now()
	changed, seen := began, map[string]bool{}
	var lastThorough time.Time
	for isThorough := true; ; {
		looked, lookedAt := time.Now(), r.clock.now()
		now, err := r.look(ctx, isThorough)
		if err != nil {
			return nil, nil, err
		}
		if isThorough {
			lastThorough = time.Now()
		}

		// A state that has been seen before is no progress, so that objects which flap do not keep a wait going.
		if state := now.digest(); !seen[state] && lookedAt-began < maxPatiences*patience {
			seen[state], changed = true, r.clock.now()
		}
		problems := problemsOf(now)
		isOver := len(problems) == 0 || lookedAt-changed >= patience
		if isOver && isThorough {
			r.clock.waitFor("")
			return now, problems, nil
		}
		isThorough = isOver || time.Since(lastThorough) > thoroughEvery
		if isOver {
			continue
		}

		r.cutBackoffsShort(ctx, now)

		// The controllers that are being waited for need the cores.
		r.clock.waitFor(problems[0].text)
		select {
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		case <-time.After(min(max(tick, 2*time.Since(looked)), restTime/3)):
		}
	}
}

// rest waits until nothing has changed for restTime.
func (r *run) rest(ctx context.Context) (*snapshot, error) {
	now, _, err := r.watch(ctx, restTime, func(*snapshot) []problem { return []problem{{}} })
	return now, err
}

// await waits until there is no problem, and returns those that stay. It nudges the objects whenever it is stuck.
func (r *run) await(ctx context.Context, problemsOf func(*snapshot) []problem) (*snapshot, []problem, error) {
	// A provider that is known to miss a watch would cost the whole timeout in each life.
	isHasty := r.report.has(missedWatch.text)
	for nudges := 1; ; nudges++ {
		patience := r.Timeout
		if isHasty {
			patience = min(patience, 2*restTime)
		}
		now, problems, err := r.watch(ctx, patience, problemsOf)
		if err != nil || len(problems) == 0 {
			return now, nil, err
		}

		now, hasMoved, err := r.nudge(ctx, now)
		if err != nil {
			return nil, nil, err
		}
		isStuck := !hasMoved && !isHasty
		if isStuck || nudges == maxNudges {
			return now, problemsOf(now), nil
		}
		isHasty = hasMoved
	}
}

// expect waits for a state, and reports a finding if that does not come.
func (r *run) expect(ctx context.Context, e expectation) (isMet bool, _ error) {
	_, problems, err := r.await(ctx, e.problems)
	if err != nil {
		return false, err
	}
	return len(problems) == 0, r.addFinding(ctx, e, problems)
}

var missedWatch = expectation{
	text: "an object makes progress by itself, and an annotation changes nothing",
	fix:  "watch each object that its reconcile reads, and return an error or a requeue while work is left",
}

// nudge annotates the providers' objects, and reports a finding if one of them moves on only then.
func (r *run) nudge(ctx context.Context, before *snapshot) (after *snapshot, hasMoved bool, err error) {
	after, err = r.annotate(ctx, before)
	if err != nil || len(r.changes(before, after)) == 0 {
		return after, false, err
	}

	// What changes again with a second nudge is a counter or the like, and no sign of anything.
	again, err := r.annotate(ctx, after)
	if err != nil {
		return nil, false, err
	}
	for _, changed := range after.content(r.isJudged).without(again.content(r.isJudged)) {
		r.volatile[changed.field()] = changed.path != ""
	}

	problems := r.changes(before, after)
	for i := range problems {
		problems[i].text += ", but only once it was annotated"
	}
	return again, len(problems) > 0, r.addFinding(ctx, missedWatch, problems)
}

// annotate makes the user's controllers reconcile their objects, and lets them rest. Objects that others reconcile are left
// alone, since what those controllers miss is not the user's fault.
func (r *run) annotate(ctx context.Context, now *snapshot) (*snapshot, error) {
	for _, o := range now.objects {
		isUntouched := o.Object["status"] == nil
		if !o.Ref().IsCustom() || (!r.isJudged(o.Ref()) && !isUntouched) {
			continue
		}
		// A webhook may allow no change at all, or the object may have been replaced.
		if err := r.touch(ctx, o); err != nil && ctx.Err() == nil {
			r.addLack(fmt.Sprintf("what %s does when it is annotated, since %v", o.GetKind(), err))
		}
	}
	return r.rest(ctx)
}

// touch gives an object's annotation a new value.
func (r *run) touch(ctx context.Context, o *manifest.Object) error {
	patch := patchOf(o)
	patch.SetAnnotation(nudgeAnnotation, time.Now().Format(time.RFC3339Nano))
	return r.client.Merge(ctx, o.Ref(), patch.Object)
}

// patchOf returns an empty merge patch that fails on any other object of the same name.
func patchOf(o *manifest.Object) *manifest.Object {
	patch := o.Ref().Empty()
	patch.SetUID(o.GetUID())
	return patch
}

// insist repeats a write until the API server takes it, or the timeout has passed. A webhook may judge by a cache that
// is a moment behind.
func (r *run) insist(ctx context.Context, write func() error) error {
	began := r.clock.now()
	return r.client.Retry(ctx, func() error {
		err := write()
		if err != nil && r.clock.now()-began < r.Timeout {
			r.clock.waitFor("")
			return kube.Waiting("%v", err)
		}
		return err
	})
}
