package deploy

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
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

// Apply brings the cluster to the set. It sends only what has changed on either side, after a dry run, and prunes what
// has left the set.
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
			if err := set.apply(ctx, client, record, set.Objects); err != nil {
				return err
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
			err := set.apply(ctx, client, record, inStage(set.Objects, crds))
			if err == nil {
				record.CRDDigest = set.CRDDigest
			}
			return err
		})
	})
}

// application is one apply of a set.
type application struct {
	Set
	client *kube.Client
	record *Record
	// keys are taken before an object is given its namespace, as those of Shared and Unset were.
	keys map[*manifest.Object]string
}

// apply applies some of the set's objects, unless the cluster would refuse one.
func (s Set) apply(ctx context.Context, client *kube.Client, record *Record, objects []*manifest.Object) error {
	a := application{Set: s, client: client, record: record, keys: map[*manifest.Object]string{}}
	var ordered []*manifest.Object
	for current := range stages {
		ordered = append(ordered, inStage(objects, current)...)
	}
	for _, o := range ordered {
		a.keys[o] = o.Ref().Key()
		if !a.isShared(o) {
			o.SetAnnotation(ownerAnnotation, s.Name)
		}
		normalize(o)
	}

	batch := Batch{Client: client, Record: record, Objects: ordered, Namespace: s.Namespace, Send: a.send, set: &a}
	return batch.Apply(ctx)
}

// send applies objects stage by stage, and several of one stage at a time.
func (a *application) send(ctx context.Context, objects []*manifest.Object) error {
	for current := range stages {
		staged := inStage(objects, current)
		if err := a.client.Retry(ctx, func() error {
			// The record is stored first, so that an apply that is killed leaves no object unaccounted for.
			live, err := a.record.Claim(ctx, a.client, staged)
			if err != nil {
				return err
			}
			return inParallel(ctx, len(staged), func(ctx context.Context, i int) error {
				return a.sendIfNeeded(ctx, staged[i], live[i])
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

// isNeeded reports whether an object must be sent: it is missing, or it or the live one has changed since the last
// apply. A shared object is another set's to update, and is only created here.
func (a *application) isNeeded(o *manifest.Object, live *metav1.ObjectMeta) bool {
	if live == nil {
		return true
	}
	entry := a.record.entry(o.Ref())
	isUnchanged := entry != nil && LastAppliedBy(a.Name, live) && stateOf(o, live) == entry.State
	return !isUnchanged && !a.isShared(o)
}

func (a *application) isShared(o *manifest.Object) bool { return slices.Contains(a.Shared, a.keys[o]) }

// unsetIn returns the fields of an object in which a variable has no value.
func (a *application) unsetIn(o *manifest.Object) []manifest.Field {
	return slices.DeleteFunc(slices.Clone(a.Unset), func(f manifest.Field) bool { return f.Object.Key() != a.keys[o] })
}

// sendIfNeeded applies an object that was claimed, and notes its state in the record.
func (a *application) sendIfNeeded(ctx context.Context, o *manifest.Object, live *metav1.ObjectMeta) error {
	if !a.isNeeded(o, live) {
		return nil
	}
	if !a.isShared(o) {
		if err := takeOver(ctx, a.client, o, live); err != nil {
			return err
		}
	}
	outgoing, err := a.record.outgoing(ctx, a.client, o, live, a.unsetIn(o), a.client.Log)
	if err != nil {
		return err
	}

	entry := a.record.entry(o.Ref())
	applied, err := entry.send(ctx, a.client, outgoing)
	if err == nil {
		entry.State = stateOf(o, applied)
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
