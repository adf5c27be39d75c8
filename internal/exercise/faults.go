package exercise

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// maxAborts is how many lives abort cuts short.
const maxAborts = 3

// refusalDelay slows the refusals of abort, so that a provider which makes a machine on each attempt makes few.
var refusalDelay = 500 * time.Millisecond

// refuseOnce returns a rule that refuses the first of all writes with the same operation, kind, subresource and changed paths.
func refuseOnce(l *life) rule {
	var refused sync.Map
	return func(w write) bool {
		_, isRepeated := refused.LoadOrStore(fmt.Sprint(w.operation, w.object.GetKind(), w.subresource, w.paths()), true)
		if !isRepeated {
			l.refusals.Add(1)
		}
		return !isRepeated
	}
}

// retry runs a second life, in which each distinct write fails once.
func (r *run) retry(ctx context.Context) (string, error) {
	r.doing("applied the objects again, and refused each distinct write once")
	if err := r.draftLife(ctx); err != nil {
		return "", err
	}
	l := r.life
	stop := r.followBackoffs(ctx)
	defer stop()
	if err := r.beginLife(ctx, refuseOnce(l)); err != nil {
		return "", err
	}
	if err := r.expectReference(ctx); err != nil {
		return "", err
	}

	r.doing("refused each distinct write once, and deleted " + r.whatIsDeleted())
	err := r.endLife(ctx)
	return count(int(l.refusals.Load()), "write", "writes") + " refused", err
}

// expectReference expects a later life to come as far as the first, and to have no more resources then.
func (r *run) expectReference(ctx context.Context) error {
	_, stop := r.startAfterCommand(ctx)
	defer stop()
	_, err := r.expect(ctx, expectation{
		text:     "the objects get as far as they did without faults",
		fix:      "return each error of a write, so that the reconcile is repeated, and make each part of it safe to repeat",
		problems: r.findShortfalls,
	})
	if err != nil {
		return err
	}
	if _, err := r.rest(ctx); err != nil {
		return err
	}

	_, err = r.expect(ctx, expectation{
		text: "there are no more outside resources than without faults",
		fix:  "before creating a resource, look for it by a name or a tag. An ID in the object is missing if that write has failed",
		problems: func(now *snapshot) (problems []problem) {
			if len(now.outside) <= r.reference.resources {
				return nil
			}
			problems = []problem{{text: fmt.Sprintf("there are %d outside resources, and without faults there were %d", len(now.outside), r.reference.resources)}}
			for _, line := range now.outside {
				problems = append(problems, r.resourceProblem(line, "is one of them"))
			}
			return problems
		},
	})
	return err
}

// growth says how much a life has made: its outside resources, or with none in the reference its providers' objects.
func (r *run) growth(resources, creations int) int {
	if r.reference.resources > 0 {
		return resources
	}
	return creations
}

func (r *run) needsGrowth() string {
	if r.growth(r.reference.resources, r.reference.creations) == 0 {
		return "the step create has made no outside resource and no object"
	}
	return ""
}

// abort runs short lives. Each is deleted just after its provider has made something, and before it could store that.
func (r *run) abort(ctx context.Context) (string, error) {
	lives, size := 0, 1
	for lives < maxAborts && size <= r.growth(r.reference.resources, r.reference.creations) && !r.isUnclean {
		reached, err := r.abortAt(ctx, size)
		if err != nil {
			return "", err
		}
		lives, size = lives+1, max(size, reached)+1
	}
	return count(lives, "early deletion", "early deletions"), nil
}

// abortAt runs one life until it has grown to a size. It returns the size that it had when it was deleted.
func (r *run) abortAt(ctx context.Context, size int) (reached int, _ error) {
	made := "outside resource"
	if r.reference.resources == 0 {
		made = "object"
	}
	r.doing(fmt.Sprintf("applied the objects again, refused all writes once %s number %d was made, and deleted %s", made, size, r.whatIsDeleted()))
	if err := r.draftLife(ctx); err != nil {
		return 0, err
	}
	l := r.life

	// The write that would store a new resource comes within a moment, so each write waits for the inventory.
	var isCut atomic.Bool
	cutIfGrown := func(outside []string) bool {
		if r.growth(len(outside), int(l.creations.Load())) >= size {
			isCut.Store(true)
		}
		return isCut.Load()
	}
	err := r.beginLife(ctx, func(w write) bool {
		if !isCut.Load() {
			outside, err := l.inventory.added(ctx)
			if err != nil {
				r.clock.stop(err)
			}
			cutIfGrown(outside)
		}
		isRefused := isCut.Load() && !servesDeletion(w)
		if isRefused {
			time.Sleep(refusalDelay)
		}
		return isRefused
	})
	if err != nil {
		return 0, err
	}

	_, stop := r.startAfterCommand(ctx)
	now, _, err := r.await(ctx, func(now *snapshot) []problem {
		if cutIfGrown(now.outside) {
			return nil
		}
		return r.findShortfalls(now)
	})
	stop()
	if err != nil {
		return 0, err
	}
	if !isCut.Load() {
		r.addLack(fmt.Sprintf("a deletion just after %s number %d is made, since the objects did not get that far", made, size))
	}
	return r.growth(len(now.outside), int(l.creations.Load())), r.endUnderRefusals(ctx)
}

// servesDeletion reports whether a write deletes, is to an object that is being deleted, or only removes finalizers.
func servesDeletion(w write) bool {
	onlyRemovesFinalizers := slices.Equal(w.paths(), []string{"metadata.finalizers"}) && slices.Contains(slices.Collect(maps.Values(w.changed)), "")
	return w.operation == "DELETE" || w.object.GetDeletionTimestamp() != nil || onlyRemovesFinalizers
}

// endUnderRefusals deletes a life while its rule is in force. A sound deletion may need a write to an object that stays, and
// no outage lasts for ever, so the rule is lifted before anything is called a hang.
func (r *run) endUnderRefusals(ctx context.Context) error {
	for _, isChosen := range []func(manifest.Ref) bool{manifest.Ref.IsCluster, r.life.hasAppliedCustom} {
		_, problems, err := r.watch(ctx, min(r.Timeout/4, 3*restTime), r.deleting(ctx, isChosen))
		if err != nil {
			return err
		}
		if len(problems) > 0 {
			break
		}
	}
	r.life.setRule(nil)
	return r.endLife(ctx)
}
