package exercise

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

var (
	deletionEnds = expectation{
		text: "what is deleted goes",
		fix:  "remove the finalizer once the resource is gone, also if it was never made, is gone already, or its owner has gone",
	}
	nothingIsLeft = expectation{
		text: "nothing is left",
		fix: "store the finalizer before anything is created, find a resource by a name or a tag and not by a stored ID, " +
			"and give each object an owner. Delete what is left outside by hand",
	}
)

// endLife deletes the life's objects in the order that a careful user would, and expects nothing to be left. It never
// removes a finalizer, so a life that hangs stays in the journal.
func (r *run) endLife(ctx context.Context) error {
	l := r.life
	defer l.release()

	// Credentials are mostly in Secrets, which have to outlive the objects that need them.
	for _, isChosen := range []func(manifest.Ref) bool{manifest.Ref.IsCluster, l.hasAppliedCustom, l.hasApplied} {
		if isGone, err := r.remove(ctx, isChosen); !isGone {
			return err
		}
	}

	left := nothingIsLeft
	left.problems = r.findLeftovers
	isClean, err := r.expect(ctx, left)
	if err != nil {
		return err
	}
	r.isUnclean = r.isUnclean || !isClean

	if isGone, err := r.remove(ctx, func(manifest.Ref) bool { return true }); !isGone {
		return err
	}
	return r.journal.remove(l)
}

// findLeftovers returns the user's providers' objects and resources that nothing is going to delete.
func (r *run) findLeftovers(now *snapshot) (problems []problem) {
	for _, line := range now.outside {
		problems = append(problems, r.resourceProblem(line, "is left"))
	}
	for _, o := range now.objects {
		isCollected := len(o.GetOwnerReferences()) > 0 || o.GetDeletionTimestamp() != nil
		if r.isJudged(o.Ref()) && !isCollected {
			problems = append(problems, problem{object: o.Ref(), text: fmt.Sprintf("%s is left, and has no owner", o.Ref())})
		}
	}
	return problems
}

// remove deletes some of the life's objects, and reports whether they have gone.
func (r *run) remove(ctx context.Context, isChosen func(manifest.Ref) bool) (isGone bool, _ error) {
	gone := deletionEnds
	gone.problems = r.deleting(ctx, isChosen)
	isGone, err := r.expect(ctx, gone)
	if err != nil {
		return false, err
	}
	if !isGone {
		r.isUnclean, r.life.hangs = true, true
	}
	return isGone, nil
}

// deleting returns a function that deletes the chosen objects of a snapshot, and says what holds them. A webhook may refuse
// one until another has gone, so each look tries again, and such refusals come last.
func (r *run) deleting(ctx context.Context, isChosen func(manifest.Ref) bool) func(*snapshot) []problem {
	return func(now *snapshot) (problems []problem) {
		if !slices.ContainsFunc(now.objects, func(o *manifest.Object) bool { return isChosen(o.Ref()) }) {
			return nil
		}
		var refusals []problem
		for _, o := range r.mostTellingFirst(now.objects) {
			if o.GetDeletionTimestamp() == nil {
				if !isChosen(o.Ref()) {
					continue
				}
				if _, err := r.client.Delete(ctx, o.Ref(), o.GetUID()); err != nil {
					refusals = append(refusals, problem{object: o.Ref(), text: "a deletion has failed: " + err.Error()})
					continue
				}
			}
			pending := kube.Deleted{Instance: manifest.Instance{Ref: o.Ref()}, IsPending: true, Finalizers: o.GetFinalizers()}
			problems = append(problems, problem{object: o.Ref(), text: pending.String()})
		}
		return append(problems, refusals...)
	}
}

// mostTellingFirst sorts objects by how likely each is to hold up the others: the user's providers' first, and among those
// the ones furthest from the Cluster.
func (r *run) mostTellingFirst(objects []*manifest.Object) []*manifest.Object {
	sorted := slices.Concat(byDepth(objects)...)
	slices.Reverse(sorted)
	isOthers := func(o *manifest.Object) bool { return !r.isJudged(o.Ref()) }
	isJudged := func(o *manifest.Object) bool { return r.isJudged(o.Ref()) }
	return slices.Concat(slices.DeleteFunc(slices.Clone(sorted), isOthers), slices.DeleteFunc(sorted, isJudged))
}

// byDepth sorts objects into groups: the Clusters, and then each object after all of its owners.
func byDepth(objects []*manifest.Object) (groups [][]*manifest.Object) {
	for rest := objects; len(rest) > 0; {
		var group, later []*manifest.Object
		for _, o := range rest {
			comesBefore := func(other *manifest.Object) bool {
				return !o.Ref().IsCluster() && (other.Ref().IsCluster() || isOwnedBy(o, other))
			}
			if slices.ContainsFunc(rest, comesBefore) {
				later = append(later, o)
			} else {
				group = append(group, o)
			}
		}

		// Objects may own each other.
		if len(group) == 0 {
			group, later = later, nil
		}
		groups, rest = append(groups, group), later
	}
	return groups
}

func isOwnedBy(o, owner *manifest.Object) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(each metav1.OwnerReference) bool { return each.UID == owner.GetUID() })
}
