package deploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
)

const (
	// ownerAnnotation names the set that last applied an object. It does not say who created it.
	ownerAnnotation = "tilt-prepare/owner"
	// claimAnnotation holds the Claim under which an object was created.
	claimAnnotation = "tilt-prepare/claim"
)

// LastAppliedBy reports whether an object was last applied by the set of that name.
func LastAppliedBy(name string, live *metav1.ObjectMeta) bool {
	return live.Annotations[ownerAnnotation] == name
}

// recognize reports whether a live object is the very one that the entry stands for, and whether it was created
// under that entry.
func (a *Applied) recognize(live *metav1.ObjectMeta) (same, created bool) {
	switch {
	case a.Claim != "":
		same = live.Annotations[claimAnnotation] == a.Claim
		return same, same
	case !a.UnverifiedSince.IsZero():
		return recognizeWithoutUID(live, a.UnverifiedSince)
	}
	same = a.UID == live.UID
	return same, same && a.Created
}

// CreatedByAny reports whether a live object was created under one of the records.
func CreatedByAny(records []Record, ref manifest.Ref, live *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(records, func(record Record) (created bool) {
		if entry := record.entry(ref); entry != nil {
			_, created = entry.recognize(live)
		}
		return created
	})
}

// Claim enters objects in the record before they are sent, and returns the metadata of each, or nil if it is missing.
// A missing one gets a claim, by which it is known as ours even if this run is killed just after creating it.
func (r *Record) Claim(
	ctx context.Context, client *kube.Client, objects []*manifest.Object,
) ([]*metav1.ObjectMeta, error) {
	live := make([]*metav1.ObjectMeta, len(objects))
	if err := inParallel(ctx, len(objects), func(ctx context.Context, i int) (err error) {
		live[i], err = client.Metadata(ctx, objects[i].Ref())
		return err
	}); err != nil {
		return nil, err
	}
	before := slices.Clone(r.Objects)
	for i, o := range objects {
		if !r.Has(o.Ref()) {
			r.Objects = append(r.Objects, Applied{Ref: o.Ref()})
		}
		entry := r.entry(o.Ref())
		if live[i] == nil {
			*entry = Applied{Ref: o.Ref(), Claim: cmp.Or(entry.Claim, rand.Text())}
			continue
		}
		_, created := entry.recognize(live[i])
		*entry = Applied{Ref: o.Ref(), UID: live[i].UID, Created: created, State: entry.State}
	}
	if slices.Equal(before, r.Objects) {
		return live, nil
	}
	return live, r.write(ctx, client)
}

// Send applies an object that was claimed, and notes in the record whether that created it.
func (r *Record) Send(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	normalize(o)
	_, err := r.entry(o.Ref()).send(ctx, client, o, nil)
	return err
}

// send is Send for a normalized object, which it leaves as it is, with the fields in which a variable has no value.
func (a *Applied) send(
	ctx context.Context, client *kube.Client, o *manifest.Object, unset []manifest.Field,
) (*metav1.ObjectMeta, error) {
	o = o.Copy()
	if a.Claim != "" {
		o.SetAnnotation(claimAnnotation, a.Claim)
	} else if err := keepValues(ctx, client, o, unset, a.Created); err != nil {
		return nil, err
	}
	live, created, err := send(ctx, client, o)
	if err != nil {
		return nil, err
	}
	// Somebody may have made or remade the object since it was claimed.
	if live.UID != a.UID {
		a.UID, a.Created, a.Claim = live.UID, created, ""
	}
	return live, waitIfCRD(ctx, client, o)
}
