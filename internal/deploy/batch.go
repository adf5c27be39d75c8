package deploy

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// Batch is objects that are applied together: none is sent until the dry runs of all have passed. The exception is a
// prerequisite, without which another object's dry run cannot pass. It is sent once all other dry runs have passed.
type Batch struct {
	Client *kube.Client
	Record *Record
	// Objects are in the order in which they are applied.
	Objects []*manifest.Object
	// Namespace is for objects that name none.
	Namespace string
	// Send applies some of the objects, which have their namespaces by then.
	Send func(context.Context, []*manifest.Object) error

	// set is nil for a template.
	set *application
}

// item is an object of a batch that has yet to be sent.
type item struct {
	*manifest.Object
	// isRead is set once the object has its namespace, and live has been read. live is nil for a new object.
	isRead bool
	live   *metav1.ObjectMeta
	// isUnchanged is set for an object that need not be sent.
	isUnchanged bool
	// passed is set once the object needs no further dry run.
	passed bool
	// lacksNamespace and needs say what must be applied before its next dry run.
	lacksNamespace bool
	needs          []*item
}

// Check makes the dry runs that need no prerequisite, and changes nothing.
func (b Batch) Check(ctx context.Context) error {
	_, err := b.check(ctx, b.items())
	return withOutcome(err, nil)
}

// Apply sends the objects, unless the cluster would refuse one.
func (b Batch) Apply(ctx context.Context) error {
	var appliedAhead []string
	for items := b.items(); ; {
		var err error
		items, err = b.check(ctx, items)
		if err != nil {
			return withOutcome(err, appliedAhead)
		}
		if !slices.ContainsFunc(items, func(i *item) bool { return !i.passed }) {
			return b.Send(ctx, objectsOf(items))
		}

		prerequisites, namespaces := nextPrerequisites(items)
		for _, name := range namespaces {
			if err := EnsureNamespace(ctx, b.Client, name); err != nil {
				return err
			}
			appliedAhead = append(appliedAhead, "Namespace "+name)
		}
		if err := b.Send(ctx, objectsOf(prerequisites)); err != nil {
			return err
		}
		for _, sent := range prerequisites {
			appliedAhead = append(appliedAhead, sent.Ref().String())
		}
		items = slices.DeleteFunc(items, func(i *item) bool { return slices.Contains(prerequisites, i) })
	}
}

func (b Batch) items() (items []*item) {
	for _, o := range b.Objects {
		items = append(items, &item{Object: o})
	}
	return items
}

func objectsOf(items []*item) (objects []*manifest.Object) {
	for _, i := range items {
		objects = append(objects, i.Object)
	}
	return objects
}

// withOutcome adds to the error of a dry run what has been applied nevertheless.
func withOutcome(err error, appliedAhead []string) error {
	switch {
	case err == nil:
		return nil
	case len(appliedAhead) == 0:
		return fmt.Errorf("nothing was applied, because a dry run failed: %w", err)
	}
	return fmt.Errorf("a dry run failed, so only what it needed was applied (%s): %w", strings.Join(appliedAhead, ", "), err)
}

// check makes the dry runs that can be made now. It returns the items that must still be sent or recorded, each of which
// has passed or knows what it needs.
func (b Batch) check(ctx context.Context, items []*item) ([]*item, error) {
	for _, i := range items {
		if fields := i.InvalidBase64(); len(fields) > 0 {
			return nil, &finding.Finding{
				Message: fields[0].String() + " must be base64, and is not", Cure: "encode its value, as `printf %s VALUE | base64` does",
			}
		}
	}

	items, err := b.read(ctx, items)
	if err != nil {
		return nil, err
	}
	if err := b.findMissingNamespaces(ctx, items); err != nil {
		return nil, err
	}

	changes := slices.DeleteFunc(slices.Clone(items), func(i *item) bool { return i.isUnchanged })
	return items, inParallel(ctx, len(changes), func(ctx context.Context, n int) error {
		change := changes[n]
		if change.passed || !change.isRead || change.lacksNamespace {
			return nil
		}
		// A single change is all or nothing by itself, and it is what a save usually brings.
		if len(changes) == 1 {
			change.passed = true
			return nil
		}
		return b.Client.Retry(ctx, func() error { return b.checkItem(ctx, change, changes[:n]) })
	})
}

// read gives the items their namespaces and their live objects. It leaves out each that a later one of the same name
// replaces, and each that neither the cluster nor the record needs again.
func (b Batch) read(ctx context.Context, items []*item) ([]*item, error) {
	isCRD := func(i *item) bool { return i.Ref().IsCRD() }
	// The CRDs come first, since an object cannot even be read until the CRD of its kind is as it was shipped.
	for _, wantCRDs := range []bool{true, false} {
		var unread []*item
		for _, i := range items {
			if i.isRead || isCRD(i) != wantCRDs {
				continue
			}
			i.needs = changedCRDOf(i, items)
			if len(i.needs) == 0 {
				unread = append(unread, i)
			}
		}
		if err := inParallel(ctx, len(unread), func(ctx context.Context, n int) error { return b.readItem(ctx, unread[n]) }); err != nil {
			return nil, err
		}
		items = withoutReplaced(items)
	}

	return slices.DeleteFunc(items, func(i *item) bool {
		entry := b.Record.entry(i.Ref())
		return i.isUnchanged && entry != nil && entry.UID == i.live.UID && !entry.Dropped
	}), nil
}

// readItem reads one item's live object, once its kind is served.
func (b Batch) readItem(ctx context.Context, i *item) (err error) {
	if err := b.Client.Place(ctx, i.Object, b.Namespace); err != nil {
		return err
	}
	// What is applied to a Namespace that is being deleted would be lost with it.
	if i.Ref().IsNamespace() {
		if _, err := AwaitNamespace(ctx, b.Client, i.GetName()); err != nil {
			return err
		}
	}

	i.live, err = b.Client.Metadata(ctx, i.Ref())
	i.isRead, i.isUnchanged = true, b.set != nil && !b.set.isNeeded(i.Object, i.live)
	i.passed = i.isUnchanged
	return err
}

// withoutReplaced leaves out each item that has been read and that a later one has the name of.
func withoutReplaced(items []*item) []*item {
	last := map[string]*item{}
	for _, i := range items {
		if i.isRead {
			last[i.Ref().Key()] = i
		}
	}
	return slices.DeleteFunc(items, func(i *item) bool { return i.isRead && last[i.Ref().Key()] != i })
}

// findMissingNamespaces notes which items lack their namespace, and waits for each namespace that is being deleted.
func (b Batch) findMissingNamespaces(ctx context.Context, items []*item) error {
	exists := map[string]bool{"": true}
	for _, i := range items {
		if !i.isRead {
			continue
		}
		name := i.GetNamespace()
		if _, isKnown := exists[name]; !isKnown {
			found, err := AwaitNamespace(ctx, b.Client, name)
			if err != nil {
				return err
			}
			exists[name] = found
		}
		i.lacksNamespace = !exists[name]
		if i.lacksNamespace {
			i.passed = false
		}
	}
	return nil
}

// checkItem makes one item's dry run. A refusal is no error if one of the earlier items may fix it.
func (b Batch) checkItem(ctx context.Context, i *item, earlier []*item) error {
	err := b.dryRun(ctx, i)
	i.passed, i.needs = err == nil, nil
	if err == nil {
		return nil
	}
	i.needs = prerequisitesOf(i, err, earlier)
	if len(i.needs) > 0 {
		return nil
	}
	// The real apply would wait for these too.
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return kube.Waiting("%v", err)
	}
	return withResetCommand(ctx, err, i.Ref(), b.Client)
}

// dryRun has the cluster validate an object as Send would send it.
func (b Batch) dryRun(ctx context.Context, i *item) error {
	var unset []manifest.Field
	if b.set != nil {
		unset = b.set.unsetIn(i.Object)
	}
	outgoing, err := b.Record.outgoing(ctx, b.Client, i.Object, i.live, unset, io.Discard)
	if err != nil {
		return err
	}
	if b.set == nil || !hasFieldsToAdopt(i.Ref(), i.live) {
		_, err := b.Client.DryRunApply(ctx, outgoing)
		return err
	}

	// Another installer's fields will be removed. An apply alone would keep them, and they may contradict ours.
	live, err := b.Client.Metadata(ctx, i.Ref())
	if live == nil {
		return err
	}
	outgoing.SetResourceVersion(live.ResourceVersion)
	return b.Client.DryRunReplace(ctx, outgoing)
}
