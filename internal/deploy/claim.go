package deploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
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
// A missing one gets a claim, by which it is known as ours even if this run is killed just after creating it. Claim and
// Send fail with kube.ErrChanged if another writer has come between, so both belong in one Retry.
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

	err := r.writeIfUnchanged(ctx, client)
	if err != nil {
		r.Objects = before
	}
	// The other command may have claimed or created the same objects, so the next attempt starts from its entries.
	if errors.Is(err, kube.ErrChanged) {
		return nil, r.catchUp(ctx, client, err)
	}
	return live, err
}

// Send applies an object over the live one that Claim returned, and notes in the record whether that created it.
func (r *Record) Send(ctx context.Context, client *kube.Client, o *manifest.Object, live *metav1.ObjectMeta) error {
	outgoing, err := r.outgoing(ctx, client, o, live, nil, client.Log)
	if err != nil {
		return err
	}
	_, err = r.entry(o.Ref()).send(ctx, client, outgoing)
	return err
}

// outgoing returns a copy of an object as it is sent over the live one, which is nil if there is none. unset are its
// fields in which a variable has no value, and log is told of each that keeps the cluster's.
func (r *Record) outgoing(
	ctx context.Context, client *kube.Client, o *manifest.Object, live *metav1.ObjectMeta,
	unset []manifest.Field, log io.Writer,
) (*manifest.Object, error) {
	o = o.Copy()
	normalize(o)
	if live == nil {
		return o, nil
	}

	// The command that created the object may not have stored its UID yet, and knows it only by the claim.
	if claim := live.Annotations[claimAnnotation]; claim != "" {
		o.SetAnnotation(claimAnnotation, claim)
	}
	return o, keepValues(ctx, client, o, unset, CreatedByAny([]Record{*r}, o.Ref(), live), log)
}

// send applies an outgoing object over the very one that the entry stands for. With a claim, it only creates.
func (a *Applied) send(ctx context.Context, client *kube.Client, o *manifest.Object) (*metav1.ObjectMeta, error) {
	if a.Claim != "" {
		o.SetAnnotation(claimAnnotation, a.Claim)
	}
	live, err := client.ApplyOver(ctx, o, a.UID)
	if err != nil {
		return nil, withResetCommand(ctx, err, o.Ref(), client)
	}
	if a.Claim != "" {
		a.UID, a.Created, a.Claim = live.UID, true, ""
	}
	return live, afterApply(ctx, client, o)
}
