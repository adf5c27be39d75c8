package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
)

// holdsData reports whether deleting an object of a provider or an addon would lose what no manifest brings back:
// other objects, a volume, a credential or machines.
func holdsData(ref manifest.Ref) bool {
	return holdsStorage(ref) || ref.Is("", "Secret") ||
		ref.Is(manifest.ClusterGroup, "Cluster", "MachineDeployment", "MachineSet", "MachinePool", "Machine")
}

// holdsStorage is holdsData for a template, whose machines and credentials are what deleting it is meant to remove.
func holdsStorage(ref manifest.Ref) bool {
	return ref.IsCRD() || ref.IsNamespace() || ref.Is("", "PersistentVolume", "PersistentVolumeClaim")
}

// outcome is what became of an object that its owner gave up.
type outcome int

const (
	// gone means that it was deleted now or earlier.
	gone outcome = iota
	// foreign means that somebody else made it.
	foreign
	// spared means that it holds data, or that something else still ships it.
	spared
)

// giveUp is the rule for all pruning, taking down and deleting. It deletes an object only if this tool created that
// very object, for this kind of owner, nothing else still ships it, and it holds no data.
func (n *neighbours) giveUp(ctx context.Context, entry *Applied) (outcome, error) {
	client, isSet := n.client, n.own.Origin == nil
	live, err := client.Metadata(ctx, entry.Ref)
	if err != nil || live == nil {
		return gone, err
	}
	same, created := entry.recognize(live)
	if same {
		*entry = Applied{Ref: entry.Ref, UID: live.UID, Created: created, Dropped: entry.Dropped}
	}
	// What is left is named when it is first given up, and not at each apply.
	say := func(format string, args ...any) {
		if !entry.Dropped {
			fmt.Fprintf(client.Log, format+"\n", args...)
		}
	}
	user, err := n.userOf(ctx, entry.Ref, live)
	switch {
	case err != nil:
		return spared, err
	case user != "":
		say("Left %s, which %s still uses", entry.Ref, user)
		return spared, nil
	case !created && !n.created(entry.Ref, live):
		say("Left %s, which tilt-prepare did not create", entry.Ref)
		if isSet && same && live.Annotations[ownerAnnotation] != "" {
			err = stop(ctx, client, entry.Ref, live.UID)
		}
		return foreign, err
	case holdsStorage(entry.Ref) || isSet && holdsData(entry.Ref):
		say("Left %s, which holds data. To delete it, run:\n  %s", entry.Ref, DeleteCommand(client, entry.Ref))
		return spared, nil
	}
	existed, err := client.Delete(ctx, entry.Ref, live.UID)
	if existed {
		fmt.Fprintf(client.Log, "Deleted %s\n", entry.Ref)
	}
	return gone, err
}

// giveUpAll gives up the chosen objects of a record, the last applied first, and tells what became of each.
func (n *neighbours) giveUpAll(ctx context.Context, chosen func(Applied) bool, then func(*Applied, outcome)) error {
	for i := range slices.Backward(n.own.Objects) {
		if entry := &n.own.Objects[i]; chosen(*entry) {
			result, err := n.giveUp(ctx, entry)
			if err != nil {
				return err
			}
			then(entry, result)
		}
	}
	return nil
}

// drop gives up objects for good. The record forgets them, except those that were spared: it still knows who made them.
func (n *neighbours) drop(ctx context.Context, chosen func(Applied) bool) error {
	forgotten := map[manifest.Ref]bool{}
	err := n.giveUpAll(ctx, chosen, func(entry *Applied, result outcome) {
		entry.Dropped, forgotten[entry.Ref] = true, result != spared
	})
	n.own.Objects = slices.DeleteFunc(n.own.Objects, func(entry Applied) bool { return forgotten[entry.Ref] })
	return err
}

// prune drops the objects that have left the set.
func (s Set) prune(ctx context.Context, client *kube.Client, record *Record) error {
	n := &neighbours{client: client, dir: s.Dir, own: record}
	return n.drop(ctx, func(entry Applied) bool {
		// Data was named when it was dropped, and is never deleted.
		if entry.Dropped && holdsData(entry.Ref) || slices.ContainsFunc(s.Objects, sameAs(entry.Ref)) {
			return false
		}
		return !ships(s.Rest, s.Namespace, entry.Ref)
	})
}

// TakeDown gives up a set's workloads and admission webhook configurations, and nothing else: deleting a CRD would
// take the user's objects with it. It goes by the record, so it works while the manifests are broken.
func TakeDown(ctx context.Context, client *kube.Client, dir workdir.Dir, name string) error {
	return withRecord(ctx, client, dir, name, func(record *Record) error {
		// This is stored first, so that of two sets that share a workload the later one deletes it.
		record.Digest, record.Down = "", true
		if err := record.write(ctx, client); err != nil {
			return err
		}
		n := &neighbours{client: client, dir: dir, own: record}
		runs := func(entry Applied) bool { return entry.IsWorkload() || entry.IsAdmissionWebhook() }
		return record.Update(ctx, client, func() error { return n.giveUpAll(ctx, runs, func(*Applied, outcome) {}) })
	})
}

// Deletion deletes what was applied from templates. Its records do not count as users of each other's objects.
type Deletion struct {
	Client  *kube.Client
	Dir     workdir.Dir
	Records []Record
}

// Start asks for the chosen objects to be deleted, and returns those that are going. The records keep them, so that a
// deletion that is interrupted waits for them again.
func (d Deletion) Start(ctx context.Context, chosen func(manifest.Ref) bool) (going []Applied, err error) {
	isChosen := func(entry Applied) bool { return chosen(entry.Ref) }
	err = d.each(ctx, func(n *neighbours) error {
		return n.giveUpAll(ctx, isChosen, func(entry *Applied, result outcome) {
			if entry.Dropped = result != gone; result == gone {
				going = append(going, *entry)
			}
		})
	})
	return going, err
}

// Finish drops all that is left of the records, and removes each that then lists nothing.
func (d Deletion) Finish(ctx context.Context) error {
	return d.each(ctx, func(n *neighbours) error { return n.drop(ctx, func(Applied) bool { return true }) })
}

func (d Deletion) each(ctx context.Context, work func(*neighbours) error) error {
	for i := range d.Records {
		n := &neighbours{client: d.Client, dir: d.Dir, own: &d.Records[i], leaving: d.Records}
		if err := n.own.Update(ctx, d.Client, func() error { return work(n) }); err != nil {
			return err
		}
	}
	return nil
}
