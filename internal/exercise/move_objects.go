package exercise

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// moving is the file that holds the objects of a move, from before the first is deleted until the last is back.
type moving struct {
	Format  int                `json:"format"`
	Objects []*manifest.Object `json:"objects"`
}

// takeAway deletes paused objects, each before its owners, and then takes their finalizers off. Between the two it gives the
// user's providers time to act on the deletion, which they must not. It stops at an object that cannot be deleted.
func (r *run) takeAway(ctx context.Context, objects []*manifest.Object) error {
	for _, group := range slices.Backward(byDepth(objects)) {
		for _, o := range group {
			if err := r.deleteForMove(ctx, o); err != nil {
				refused := problem{object: o.Ref(), text: fmt.Sprintf("%s could not be deleted: %v", o.Ref(), err)}
				return cmp.Or(context.Cause(ctx), r.addFinding(ctx, moveIsAllowed, []problem{refused}))
			}
		}
		if slices.ContainsFunc(group, func(o *manifest.Object) bool { return r.isJudged(o.Ref()) && len(o.GetFinalizers()) > 0 }) {
			if _, err := r.rest(ctx); err != nil {
				return err
			}
		}
		for _, o := range group {
			if err := r.release(ctx, o); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) deleteForMove(ctx context.Context, o *manifest.Object) error {
	return r.insist(ctx, func() error {
		if live, err := r.client.Metadata(ctx, o.Ref()); live == nil || live.UID != o.GetUID() {
			return err
		}
		patch := patchOf(o)
		patch.SetAnnotation(deleteForMoveAnnotation, "")
		if err := r.client.Merge(ctx, o.Ref(), patch.Object); err != nil {
			return err
		}
		_, err := r.client.Delete(ctx, o.Ref(), o.GetUID())
		return err
	})
}

// release lets an object of a move go if it is being deleted, and else takes the mark of that deletion off it. This is the only
// place that removes a finalizer, and the object's copy in the file keeps it.
func (r *run) release(ctx context.Context, o *manifest.Object) error {
	return r.insist(ctx, func() error {
		live, err := r.client.Metadata(ctx, o.Ref())
		if live == nil || live.UID != o.GetUID() {
			return err
		}
		patch := patchOf(o)
		if live.DeletionTimestamp == nil {
			patch.Set(nil, "metadata", "annotations", deleteForMoveAnnotation)
		} else {
			patch.Set(nil, "metadata", "finalizers")
		}
		return r.client.Merge(ctx, o.Ref(), patch.Object)
	})
}

// putBack creates the objects of a move that are missing, however far that has come, and then deletes its file.
func (r *run) putBack(ctx context.Context) error {
	var stored moving
	path := r.journal.files.Moving
	if err := readStored(path, &stored, &stored.Format); err != nil {
		return err
	}

	objects := slices.Concat(byDepth(stored.Objects)...)
	for _, o := range slices.Backward(objects) {
		if err := r.release(ctx, o); err != nil {
			return err
		}
	}
	newUIDs := map[types.UID]types.UID{}
	for _, o := range objects {
		uid, err := r.recreate(ctx, asNew(o, newUIDs))
		if err != nil {
			message := fmt.Sprintf("%s could not be put back after a move, and is kept here: %v", o.Ref(), err)
			return finding.New(finding.Position{File: path}, message, "fix that, and run `tilt-prepare exercise --clean-up`")
		}
		newUIDs[o.GetUID()] = uid
	}
	return os.RemoveAll(path)
}

// asNew returns an object as clusterctl creates it, with the new UIDs of its owners. The API server drops its status.
func asNew(o *manifest.Object, newUIDs map[types.UID]types.UID) *manifest.Object {
	o = o.Copy()
	for _, field := range []string{"uid", "resourceVersion", "generateName"} {
		o.Remove("metadata", field)
	}
	owners := o.GetOwnerReferences()
	for i, owner := range owners {
		owners[i].UID = cmp.Or(newUIDs[owner.UID], owner.UID)
	}
	o.SetOwnerReferences(owners)
	return o
}

// recreate creates an object unless there is one of its name, and returns the UID that it has then.
func (r *run) recreate(ctx context.Context, o *manifest.Object) (uid types.UID, err error) {
	isCreated := false
	err = r.insist(ctx, func() error {
		live, err := r.client.Metadata(ctx, o.Ref())
		if live == nil && err == nil {
			isCreated, err = true, r.client.Create(kube.WithoutWarnings(ctx), o)
			if err == nil {
				live, err = r.client.Metadata(ctx, o.Ref())
			}
		}
		switch {
		case err != nil:
			return err
		case live == nil || live.DeletionTimestamp != nil:
			return errors.Errorf("%s is being deleted", o.Ref())
		}
		uid = live.UID
		return nil
	})
	if err != nil || !isCreated {
		return uid, err
	}

	// Controllers that apply server-side need their fields to be theirs again.
	patch := o.Ref().Empty()
	patch.SetManagedFields(o.GetManagedFields())
	return uid, r.client.Merge(ctx, o.Ref(), patch.Object)
}
