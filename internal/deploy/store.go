package deploy

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// Update runs work that changes the record, and stores the record even if the work fails or is interrupted.
func (r *Record) Update(ctx context.Context, client *kube.Client, work func() error) error {
	err := work()
	if err == nil {
		return r.write(ctx, client)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kube.QuickTimeout)
	defer cancel()
	_ = r.write(ctx, client) // The claims that were stored before say the same, less exactly.
	return err
}

// write stores the record, together with what other commands have stored since it was read.
func (r *Record) write(ctx context.Context, client *kube.Client) error {
	return client.Retry(ctx, func() error {
		err := r.writeIfUnchanged(ctx, client)
		if errors.Is(err, kube.ErrChanged) {
			return r.catchUp(ctx, client, err)
		}
		return err
	})
}

// writeIfUnchanged stores the record, or removes it if it lists nothing. It fails with kube.ErrChanged if another
// command has done either since it was read.
func (r *Record) writeIfUnchanged(ctx context.Context, client *kube.Client) error {
	if len(r.Objects) == 0 {
		return r.remove(ctx, client)
	}
	if r.stored.uid == "" {
		if err := EnsureNamespace(ctx, client, RecordNamespace); err != nil {
			return err
		}
	}

	r.Format = recordFormat
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	configMap := recordRef(r.Name).Empty()
	configMap.Set(string(data), "data", recordKey)
	configMap.SetResourceVersion(r.stored.version)

	written, err := client.ApplyOver(ctx, configMap, r.stored.uid)
	if err == nil {
		r.stored = snapshot{written.UID, written.ResourceVersion, slices.Clone(r.Objects)}
	}
	return err
}

// remove deletes the record's ConfigMap, if that is still the version that was read.
func (r *Record) remove(ctx context.Context, client *kube.Client) error {
	if r.stored.uid == "" {
		return nil
	}
	err := client.DeleteVersion(ctx, recordRef(r.Name), r.stored.uid, r.stored.version)
	if err == nil {
		r.stored = snapshot{}
	}
	return err
}

// catchUp merges into the record what other commands have stored since it was read. It then returns the conflict that
// led to it, so that the caller's Retry starts over.
func (r *Record) catchUp(ctx context.Context, client *kube.Client, conflict error) error {
	other, err := ReadRecord(ctx, client, r.Name)
	if err != nil {
		return err
	}

	base := Record{Objects: r.stored.objects}
	var merged Record
	for _, listed := range slices.Concat(r.Objects, other.Objects) {
		if merged.Has(listed.Ref) {
			continue
		}
		entry, err := mergeEntry(ctx, client, base.entry(listed.Ref), r.entry(listed.Ref), other.entry(listed.Ref))
		if err != nil {
			return err
		}
		if entry != nil {
			merged.Objects = append(merged.Objects, *entry)
		}
	}
	r.Objects, r.stored = merged.Objects, other.stored

	// After two different applies at once, the cluster may have all of neither.
	if r.Digest != other.Digest {
		r.Digest = ""
	}
	if r.CRDDigest != other.CRDDigest {
		r.CRDDigest = ""
	}
	return conflict
}

// mergeEntry chooses between two commands' entries for one object, given the one that both started from. An entry is nil
// if its record does not list the object.
func mergeEntry(ctx context.Context, client *kube.Client, base, ours, theirs *Applied) (*Applied, error) {
	switch {
	case theirs == nil && ours != nil && ours.Claim != "":
		// The other command saw no such object. A request of ours whose answer was lost may have created it since.
		return ours, nil
	case sameEntry(ours, base), sameEntry(ours, theirs):
		return theirs, nil
	case sameEntry(theirs, base), theirs == nil:
		return ours, nil
	case ours == nil:
		return theirs, nil
	}

	// Both have changed it, so the one that knows more about the live object counts. If there is none yet, the other
	// command may be about to create it under its claim.
	live, err := client.Metadata(ctx, ours.Ref)
	if live == nil {
		return theirs, err
	}
	weKnowIt, weCreatedIt := ours.recognize(live)
	_, theyCreatedIt := theirs.recognize(live)
	if weCreatedIt {
		return ours, nil
	}
	if theyCreatedIt || !weKnowIt {
		return theirs, nil
	}
	return ours, nil
}

func sameEntry(a, b *Applied) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b
}
