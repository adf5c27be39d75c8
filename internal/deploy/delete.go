package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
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

// These are reasons to leave an object. Each follows the word "which" in a message.
const (
	notCreated = "tilt-prepare did not create"
	hasData    = "holds data"
)

// usedBy is the reason to leave an object that something else ships.
func usedBy(user string) string { return user + " still uses" }

// reasonToSpare is the rule for all pruning, taking down and deleting. It returns the reason to leave an object, which is ""
// only if this tool created that very object, for this kind of owner, nothing else still ships it, and it holds no data.
// created is set if the caller knows that the object was created under its own record.
func (n *neighbours) reasonToSpare(ctx context.Context, ref manifest.Ref, live *metav1.ObjectMeta, created bool) (string, error) {
	user, err := n.userOf(ctx, ref, live)
	isProvidersData := n.own.Origin == nil && holdsData(ref)
	switch {
	case err != nil:
		return "", err
	case user != "":
		return usedBy(user), nil
	case !created && !n.created(ref, live):
		return notCreated, nil
	case holdsStorage(ref) || isProvidersData:
		return hasData, nil
	}
	return "", nil
}

// giveUp deletes an object unless there is an objection, and says what it did.
func (s *sweep) giveUp(ctx context.Context, entry *Applied) (outcome, error) {
	client := s.client
	live, err := client.Metadata(ctx, entry.Ref)
	if err != nil || live == nil {
		return gone, err
	}

	// An entry that has only a claim, or is of format 1, gets its UID here.
	same, created := entry.recognize(live)
	if same {
		*entry = Applied{Ref: entry.Ref, UID: live.UID, Created: created, Dropped: entry.Dropped}
	}

	reason, err := s.reasonToSpare(ctx, entry.Ref, live, created)
	if err != nil {
		return spared, err
	}
	if reason != "" {
		return s.leave(ctx, entry, live, reason)
	}

	// Only a cluster-wide object can own any outside its namespace.
	lineage, err := s.lineageOf(ctx, live.Namespace)
	if err != nil {
		return spared, err
	}
	if len(lineage.unread) > 0 {
		return spared, s.leaveUnexamined(ctx, entry, live, lineage.unread)
	}
	if err := s.keepDependents(ctx, lineage, entry.Ref, live); err != nil {
		return spared, err
	}
	existed, err := client.Delete(ctx, entry.Ref, live.UID)
	if existed {
		fmt.Fprintf(client.Log, "Deleted %s\n", entry.Ref)
	}
	return gone, err
}

// leave names an object that may not be deleted, and stops it if a set has taken it over.
func (n *neighbours) leave(ctx context.Context, entry *Applied, live *metav1.ObjectMeta, reason string) (outcome, error) {
	// It is named when it is first given up, and not at each apply.
	if !entry.Dropped {
		message := fmt.Sprintf("Left %s, which %s", entry.Ref, reason)
		if reason == hasData {
			message += ". To delete it, run:\n  " + DeleteCommand(n.client, entry.Ref)
		}
		fmt.Fprintln(n.client.Log, message)
	}

	if reason != notCreated {
		return spared, nil
	}
	if n.own.Origin == nil && entry.UID == live.UID && live.Annotations[ownerAnnotation] != "" {
		return foreign, stop(ctx, n.client, entry.Ref, live.UID)
	}
	return foreign, nil
}

// leaveUnexamined leaves an object that may own some of the kinds that cannot be listed. For a template that is an
// error, since its machines run on. An apply must not fail, since its controller may be what the listing lacks.
func (n *neighbours) leaveUnexamined(ctx context.Context, entry *Applied, live *metav1.ObjectMeta, unread []string) error {
	message := fmt.Sprintf("%s, which may own objects of yours that cannot be listed:\n  %s\n"+
		"Try again once they can. Or delete it with all that it owns:\n  %s",
		entry.Ref, strings.Join(unread, "\n  "), DeleteCommand(n.client, entry.Ref))
	if n.own.Origin != nil {
		return errors.New("could not delete " + message)
	}
	fmt.Fprintln(n.client.Log, "Left "+message)
	return stop(ctx, n.client, entry.Ref, live.UID)
}

// giveUpAll gives up the chosen objects of a record, the last applied first, and tells what became of each.
func (n *neighbours) giveUpAll(ctx context.Context, chosen func(Applied) bool, then func(*Applied, outcome)) error {
	s := &sweep{neighbours: n, chosen: chosen, lineages: map[string]lineage{}, decided: map[types.UID]bool{}}
	for i := range slices.Backward(n.own.Objects) {
		if entry := &n.own.Objects[i]; chosen(*entry) {
			result, err := s.giveUp(ctx, entry)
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
		isKeptData := entry.Dropped && holdsData(entry.Ref)
		if isKeptData || slices.ContainsFunc(s.Objects, sameAs(entry.Ref)) {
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
			entry.Dropped = result != gone
			if result == gone {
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
