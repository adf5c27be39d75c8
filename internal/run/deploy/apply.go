// Package deploy applies sets of objects server-side and in order, and keeps a record of what it created. Whatever
// prunes, takes down or deletes goes by that record, through the one rule in delete.go.
package deploy

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const parallelRequests = 4

// Set is the objects that are applied under one name.
type Set struct {
	Name string
	// Dir is the working directory, whose plan says what else is enabled.
	Dir     workdir.Dir
	Objects []*manifest.Object
	// Namespace is for objects that name none.
	Namespace string
	// Shared are the keys of objects that another set applies. They are only created, if they are missing.
	Shared []string
	// Rest are the objects in the same provider's other set. One that has moved there is not pruned.
	Rest []*manifest.Object
	// Unset are the fields in which a variable has no value.
	Unset []manifest.Field
	// Digest and CRDDigest go into the record.
	Digest, CRDDigest string
}

// withRecord runs work on the record of a name. Its lock keeps a provider's build, its apply and its process from
// writing that record at once.
func withRecord(
	ctx context.Context, client *kube.Client, dir workdir.Dir, name string, work func(*Record) error,
) error {
	unlock, err := files.Lock(ctx, dir.LockFile("apply-"+recordRef(name).Name), "another apply of "+name)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := ReadRecord(ctx, client, name)
	if err != nil {
		return err
	}
	return work(&record)
}

// Apply brings the cluster to the set. It sends only what has changed on either side, and prunes what has left the set.
func Apply(ctx context.Context, client *kube.Client, set Set) error {
	return withRecord(ctx, client, set.Dir, set.Name, func(record *Record) error {
		if len(set.Objects)+len(record.Objects) == 0 {
			return nil
		}
		if err := set.checkCRDs(ctx, client, record); err != nil {
			return err
		}

		record.Digest, record.Project, record.Down = "", projectOf(set.Dir), false
		return record.Update(ctx, client, func() error {
			for current := range stages {
				if err := set.applyStage(ctx, client, record, current); err != nil {
					return err
				}
			}

			// Pruning goes through the record backwards, so this makes it the reverse of applying.
			byStage := func(a, b Applied) int { return int(stageOf(a.Ref) - stageOf(b.Ref)) }
			slices.SortStableFunc(record.Objects, byStage)
			if err := set.prune(ctx, client, record); err != nil {
				return err
			}

			record.Digest, record.CRDDigest = set.Digest, set.CRDDigest
			return nil
		})
	})
}

// ApplyCRDs applies only the set's CRDs that have changed, unless a Tilt in another folder holds the set.
func ApplyCRDs(ctx context.Context, client *kube.Client, set Set) error {
	if err := CheckHolder(ctx, client, set.Name, set.Dir); err != nil {
		return err
	}

	return withRecord(ctx, client, set.Dir, set.Name, func(record *Record) error {
		if err := set.checkCRDs(ctx, client, record); err != nil {
			return err
		}

		return record.Update(ctx, client, func() error {
			err := set.applyStage(ctx, client, record, crds)
			if err == nil {
				record.CRDDigest = set.CRDDigest
			}
			return err
		})
	})
}

// applyStage applies the set's objects of one stage, several at a time.
func (s Set) applyStage(ctx context.Context, client *kube.Client, record *Record, current stage) error {
	var objects []*manifest.Object
	// keys are taken before an object is given its namespace, as those of Shared and Unset were.
	var keys []string
	// Some manifests leave their Namespace to the installer.
	ensured := map[string]bool{"": true}

	for _, o := range s.Objects {
		if stageOf(o.Ref()) != current {
			continue
		}

		key := o.Ref().Key()
		if err := client.Place(ctx, o, s.Namespace); err != nil {
			return err
		}

		// What is applied to a Namespace that is being deleted would be lost with it.
		if current == namespaces {
			if _, err := AwaitNamespace(ctx, client, o.GetName()); err != nil {
				return err
			}
		}
		if !ensured[o.GetNamespace()] {
			if err := EnsureNamespace(ctx, client, o.GetNamespace()); err != nil {
				return err
			}
			ensured[o.GetNamespace()] = true
		}

		// Of two objects with one name, the later counts.
		if i := slices.IndexFunc(objects, sameAs(o.Ref())); i >= 0 {
			objects[i], keys[i] = o, key
			continue
		}
		objects, keys = append(objects, o), append(keys, key)
	}

	// The record is stored before anything is sent, so that an apply that is killed leaves no object unaccounted for.
	live, err := record.Claim(ctx, client, objects)
	if err != nil {
		return err
	}

	// A shared object is another set's to update, and is only created here.
	return inParallel(ctx, len(objects), func(ctx context.Context, i int) error {
		switch {
		case !slices.Contains(s.Shared, keys[i]):
			return s.applyChanged(ctx, client, record, objects[i], keys[i], live[i])
		case live[i] == nil:
			return record.Send(ctx, client, objects[i])
		}
		return nil
	})
}

// applyChanged sends an object unless it and the live one are both as they were after the last apply.
func (s Set) applyChanged(
	ctx context.Context, client *kube.Client, record *Record, o *manifest.Object, key string, live *metav1.ObjectMeta,
) error {
	o.SetAnnotation(ownerAnnotation, s.Name)
	normalize(o)
	entry := record.entry(o.Ref())
	if live != nil && LastAppliedBy(s.Name, live) && stateOf(o, live) == entry.State {
		return nil
	}
	if err := takeOver(ctx, client, o, live); err != nil {
		return err
	}
	unset := slices.DeleteFunc(slices.Clone(s.Unset), func(f manifest.Field) bool { return f.Object.Key() != key })
	sent := o
	// The claim has done its work, but taking it off would change an object that is otherwise the same.
	if entry.Created && live.Annotations[claimAnnotation] != "" {
		sent = o.Copy()
		sent.SetAnnotation(claimAnnotation, live.Annotations[claimAnnotation])
	}
	live, err := entry.send(ctx, client, sent, unset)
	if err == nil {
		entry.State = stateOf(o, live)
	}
	return err
}

// stateOf returns a digest of what is sent and of the live object's version.
func stateOf(o *manifest.Object, live *metav1.ObjectMeta) string {
	// The generation, where a kind has one, ignores the status.
	if live.Generation > 0 {
		return digest.Of(o.Object, live.UID, live.Generation)
	}
	return digest.Of(o.Object, live.UID, live.ResourceVersion)
}

// sameAs returns a test for whether an object is the one that ref identifies.
func sameAs(ref manifest.Ref) func(*manifest.Object) bool {
	key := ref.Key()
	return func(o *manifest.Object) bool { return o.GetName() == ref.Name && o.Ref().Key() == key }
}

// inParallel does some work for each index below n, and stops at the first error.
func inParallel(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := range n {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}
