package exercise

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// The marks that clusterctl's move goes by. See
// https://github.com/kubernetes-sigs/cluster-api/blob/v1.14.2/cmd/clusterctl/client/cluster/mover.go
const (
	pausedAnnotation        = manifest.ClusterGroup + "/paused"
	blockMoveAnnotation     = manifest.InventoryGroup + "/block-move"
	deleteForMoveAnnotation = manifest.InventoryGroup + "/delete-for-move"
)

// pause is a way in which a Cluster is paused.
type pause int

const (
	unpaused pause = iota
	bySpec
	// byAnnotation pauses only the Cluster itself, and by the IPAM contract its claims.
	byAnnotation
)

var (
	pauseIsHeeded = expectation{
		text: "nothing is written during a pause but conditions about it, finalizers and owners",
		fix:  "return early while the Cluster or the object is paused, also from a deletion; see EnsurePausedCondition in Cluster API's util/paused",
	}
	claimsHeedAnnotation = expectation{
		text: "a claim is left alone while its Cluster has the annotation " + pausedAnnotation,
		fix:  "check both spec.paused and that annotation on the Cluster, as the book's contracts/ipam asks",
	}
	moveIsAllowed = expectation{
		text: "each object can be deleted, and created again as it is",
		fix:  "let the webhooks pass an object that has the fields which its controller sets, and a deletion with the annotation " + deleteForMoveAnnotation,
	}
)

// move does what clusterctl's move does, but in place.
func (r *run) move(ctx context.Context) (string, error) {
	r.doing("paused the Cluster, deleted its objects, created them again with no status, and unpaused it")
	before, err := r.look(ctx, true)
	if err != nil {
		return "", err
	}
	if err := r.addFinding(ctx, allIsCarried, r.findLeftBehind(before)); err != nil {
		return "", err
	}

	moved, err := r.moveWhilePaused(ctx)
	if err != nil {
		return "", err
	}
	if err := r.setPause(ctx, unpaused); err != nil {
		return "", err
	}
	if _, err := r.rest(ctx); err != nil {
		return "", err
	}

	_, err = r.expect(ctx, expectation{
		text: "each object gets its fields back, and the outside resources stay as they were",
		fix:  "a move keeps neither the status nor the UID, so find each resource by a name, a tag or a field of the spec",
		problems: func(now *snapshot) []problem {
			was, is := before.content(r.isJudged), now.content(r.isJudged)
			lost := was.without(is)
			isOnlyNewField := func(gained fact) bool {
				return gained.path != "" && !slices.ContainsFunc(lost, func(each fact) bool { return each.field() == gained.field() })
			}
			return r.describe(lost, slices.DeleteFunc(is.without(was), isOnlyNewField))
		},
	})
	return count(moved, "object", "objects") + " moved", err
}

// moveWhilePaused pauses the Clusters and replaces their objects. It returns how many those are.
func (r *run) moveWhilePaused(ctx context.Context) (moved int, _ error) {
	objects, err := r.pauseForMove(ctx)
	if err != nil || len(objects) == 0 {
		return 0, err
	}

	err = r.expectNoWrites(ctx, pauseIsHeeded, objects, func() error {
		if err := writeStored(r.journal.files.Moving, moving{Format: journalFormat, Objects: objects}); err != nil {
			return err
		}
		if err := r.takeAway(ctx, objects); err != nil {
			return err
		}
		return r.putBack(ctx)
	})

	// The claims have no status now, so a provider that takes them up will write. It may filter out the events of an
	// annotated Cluster, so they are nudged.
	claims := withDependents(objects, func(o *manifest.Object) bool { return isClaim(o.Ref()) })
	if err == nil && len(claims) > 0 {
		err = r.expectNoWrites(ctx, claimsHeedAnnotation, claims, func() error {
			if err := r.setPause(ctx, byAnnotation); err != nil {
				return err
			}
			_, err := r.annotate(ctx, r.life.last)
			return err
		})
	}
	return len(objects), err
}

// pauseForMove pauses the Clusters, and returns their objects once those are ready to move. It returns none if one of them could
// not be put back.
func (r *run) pauseForMove(ctx context.Context) ([]*manifest.Object, error) {
	if err := r.setPause(ctx, bySpec); err != nil {
		return nil, err
	}
	if _, err := r.rest(ctx); err != nil {
		return nil, err
	}
	isUnblocked, err := r.expect(ctx, expectation{
		text: "no object blocks the move once its Cluster is paused", fix: "remove the annotation once the pause has taken effect",
		problems: func(now *snapshot) (problems []problem) {
			for _, o := range r.objectsToMove(now) {
				if _, blocks := o.GetAnnotations()[blockMoveAnnotation]; blocks {
					problems = append(problems, problem{object: o.Ref(), text: fmt.Sprintf("%s still has %s", o.Ref(), blockMoveAnnotation)})
				}
			}
			return problems
		},
	})
	if err != nil || !isUnblocked {
		return nil, err
	}

	// The API server finds the name taken only after all webhooks have passed the object.
	objects := r.objectsToMove(r.life.last)
	var refused []problem
	for _, o := range objects {
		if err := r.client.DryRunCreate(kube.WithoutWarnings(ctx), asNew(o, nil)); err != nil && !apierrors.IsAlreadyExists(err) {
			refused = append(refused, problem{object: o.Ref(), text: fmt.Sprintf("%s could not be created again: %v", o.Ref(), err)})
		}
	}
	if len(refused) > 0 {
		return nil, cmp.Or(context.Cause(ctx), r.addFinding(ctx, moveIsAllowed, refused))
	}
	return objects, nil
}

func isClaim(ref manifest.Ref) bool { return ref.Is("ipam."+manifest.ClusterGroup, "IPAddressClaim") }

// objectsToMove returns the Clusters, their claims, and what these own. What belongs to no Cluster, such as a pool of addresses or
// a ClusterClass, is not paused with one, and so stays.
func (r *run) objectsToMove(now *snapshot) []*manifest.Object {
	movable := slices.DeleteFunc(slices.Clone(now.objects), func(o *manifest.Object) bool {
		return !r.isKnownToClusterctl(o.Ref()) || o.GetDeletionTimestamp() != nil
	})
	return withDependents(movable, func(o *manifest.Object) bool {
		cluster := cmp.Or(o.Text("spec", "clusterName"), o.GetLabels()[manifest.ClusterLabel])
		return o.Ref().IsCluster() || (isClaim(o.Ref()) && r.life.hasCluster(o.GetNamespace(), cluster))
	})
}

// withDependents returns the objects that pass a test, and those that they own at any depth.
func withDependents(objects []*manifest.Object, isRoot func(*manifest.Object) bool) (chosen []*manifest.Object) {
	for _, o := range slices.Concat(byDepth(objects)...) {
		if isRoot(o) || slices.ContainsFunc(chosen, func(owner *manifest.Object) bool { return isOwnedBy(o, owner) }) {
			chosen = append(chosen, o)
		}
	}
	return chosen
}

// expectNoWrites does something and lets the controllers rest. It reports what they write to some paused objects meanwhile.
func (r *run) expectNoWrites(ctx context.Context, e expectation, paused []*manifest.Object, do func() error) error {
	var mu sync.Mutex
	var problems []problem
	r.life.setRule(func(w write) bool {
		concerns := func(o *manifest.Object) bool {
			return o.Ref().Key() == w.object.Ref().Key() || isControlledByName(w.object, o)
		}
		if found := (problem{object: w.object.Ref(), text: w.String()}); slices.ContainsFunc(paused, concerns) && breaksPause(w) {
			mu.Lock()
			defer mu.Unlock()
			problems = append(problems, found)
		}
		return false
	})

	err := do()
	if err == nil {
		_, err = r.rest(ctx)
	}
	r.life.setRule(nil)
	if err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	return r.addFinding(ctx, e, slices.Compact(problems))
}

// isControlledByName reports whether an object's controlling owner has the kind and the name of another, whose UID may be new.
func isControlledByName(o, owner *manifest.Object) bool {
	controller := metav1.GetControllerOfNoCopy(o)
	return controller != nil && controller.Kind == owner.GetKind() && controller.Name == owner.GetName()
}

// breaksPause reports whether a write is more than a paused object may get.
func breaksPause(w write) bool {
	fields := manifest.Flatten(w.object.Object)
	return w.operation != "UPDATE" || slices.ContainsFunc(w.paths(), func(path string) bool {
		isAboutPause := strings.Contains(path+fields[path+".reason"], "Paused")
		return !isAboutPause && path != "metadata.finalizers" && path != "metadata.ownerReferences"
	})
}

func isPausedCluster(o *manifest.Object) bool {
	_, isAnnotated := o.GetAnnotations()[pausedAnnotation]
	return o.Ref().IsCluster() && (isAnnotated || manifest.Flatten(o.Object)["spec.paused"] == "true")
}

// setPause pauses the life's Clusters in one way, and ends the other way in the same write.
func (r *run) setPause(ctx context.Context, way pause) error {
	now, err := r.look(ctx, true)
	if err != nil {
		return err
	}
	for _, o := range now.objects {
		if !o.Ref().IsCluster() {
			continue
		}
		patch := patchOf(o)
		patch.Set(way == bySpec, "spec", "paused")
		patch.Set(nil, "metadata", "annotations", pausedAnnotation)
		if way == byAnnotation {
			patch.SetAnnotation(pausedAnnotation, "true")
		}
		if err := r.client.Merge(ctx, o.Ref(), patch.Object); err != nil {
			return errors.Wrapf(err, "setting the pause of %s", o.Ref())
		}
	}
	return nil
}
