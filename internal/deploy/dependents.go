package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// sweep is one pass that gives up some objects of a record. It applies the rule in delete.go also to what the garbage
// collector would delete after them.
type sweep struct {
	*neighbours
	chosen func(Applied) bool
	// lineages are by namespace, with "" for the whole cluster. Each is read at the first deletion that needs it.
	lineages map[string]lineage
	// decided holds the dependents that have been kept or followed.
	decided map[types.UID]bool
}

// lineageOf returns the owners and dependents in a namespace, or everywhere for "".
func (s *sweep) lineageOf(ctx context.Context, namespace string) (lineage, error) {
	if known, isKnown := s.lineages[namespace]; isKnown {
		return known, nil
	}

	listing, err := s.client.ListAll(ctx, namespace)
	if err != nil {
		return lineage{}, err
	}
	s.lineages[namespace] = newLineage(listing)
	return s.lineages[namespace], nil
}

// keepDependents makes sure that deleting an object takes nothing with it, at any depth, that may not be deleted.
func (s *sweep) keepDependents(ctx context.Context, lineage lineage, root manifest.Ref, live *metav1.ObjectMeta) error {
	controllers := lineage.controllersBelow(live.UID)

	// since is when the oldest owner on the way down was made. A direct owner may be the younger of two objects that a
	// controller makes together, as a Machine is.
	type owner struct {
		uid   types.UID
		since metav1.Time
	}
	s.decided[live.UID] = true
	for owners := []owner{{live.UID, live.CreationTimestamp}}; len(owners) > 0; owners = owners[1:] {
		for _, d := range lineage.dependents[owners[0].uid] {
			if s.decided[d.live.UID] {
				continue
			}
			s.decided[d.live.UID] = true

			since := owners[0].since
			reason, err := s.reasonToKeep(ctx, d, d.wasMadeFor(owners[0].uid, since, controllers))
			if err == nil && reason != "" {
				err = s.keep(ctx, d, reason, root)
			}
			if err != nil {
				return err
			}

			// The core deletes a Cluster's parts itself, so what they own is at risk even if they are kept.
			if reason == "" || root.IsCluster() {
				if d.live.CreationTimestamp.Before(&since) {
					since = d.live.CreationTimestamp
				}
				owners = append(owners, owner{d.live.UID, since})
			}
		}
	}
	return nil
}

// reasonToKeep says why a dependent must outlive its owner, or returns "" if it may go.
func (s *sweep) reasonToKeep(ctx context.Context, d dependent, madeForOwner bool) (string, error) {
	if d.live.DeletionTimestamp != nil {
		return "", nil
	}

	lists := func(record Record) (same bool) {
		if entry := record.entry(d.ref); entry != nil {
			same, _ = entry.recognize(d.live)
		}
		return same
	}
	i := slices.IndexFunc(s.records, lists)
	holdsObjects := d.ref.IsNamespace() || d.ref.IsCRD()
	switch {
	case i < 0 && !madeForOwner:
		return notCreated, nil
	case i < 0 && holdsObjects:
		// These would take objects with them that have no owner at all.
		return hasData, nil
	case i < 0:
		return "", nil
	}

	// What tilt-prepare has applied goes only if it is being given up anyway.
	if reason, err := s.reasonToSpare(ctx, d.ref, d.live, false); reason != "" || err != nil {
		return reason, err
	}
	isChosenHere := lists(*s.own) && s.chosen(*s.own.entry(d.ref))
	if slices.ContainsFunc(s.leaving, lists) || isChosenHere {
		return "", nil
	}
	return usedBy(s.records[i].describe()), nil
}

// keep gives a dependent a second owner, and says so.
func (s *sweep) keep(ctx context.Context, d dependent, reason string, root manifest.Ref) error {
	anchor, err := AddLastingOwner(ctx, s.client, manifest.Instance{Ref: d.ref, UID: d.live.UID})
	if err != nil {
		return errors.Errorf("%s was not deleted, since it would take %s with it, which could not be given a second owner: %v\n"+
			"Try again once that is fixed. Or delete it alone, and leave all that it owns:\n  %s --cascade=orphan",
			root, d.ref, err, DeleteCommand(s.client, root))
	}
	if anchor == nil {
		return nil
	}

	message := fmt.Sprintf("Kept %s, which %s, from going with %s: %s now owns it too", d.ref, reason, root, anchor)
	if root.IsCluster() && strings.HasSuffix(d.ref.Group(), manifest.ClusterGroup) {
		message += ". If it is the Cluster's control plane or infrastructure, or stands for its machines, the core deletes it all the same"
	}
	fmt.Fprintln(s.client.Log, message)
	return nil
}

// AddLastingOwner gives an object a second owner that outlasts it: its Namespace, or else kube-system, which cannot be
// deleted. Taking the first owner off would not do, since its controller would put it back. It returns the new owner, or
// nil if the object has gone.
func AddLastingOwner(ctx context.Context, client *kube.Client, o manifest.Instance) (owner *manifest.Ref, _ error) {
	anchor := manifest.CoreRef("Namespace", "", cmp.Or(o.Namespace, metav1.NamespaceSystem))
	namespace, err := client.Metadata(ctx, anchor)
	if namespace == nil {
		return nil, err
	}
	reference := metav1.OwnerReference{APIVersion: anchor.APIVersion, Kind: anchor.Kind, Name: anchor.Name, UID: namespace.UID}

	err = client.Retry(ctx, func() error {
		owner = nil
		live, err := client.Metadata(ctx, o.Ref)
		if live == nil || live.UID != o.UID {
			return err
		}
		owner = &anchor
		if slices.ContainsFunc(live.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == reference.UID }) {
			return nil
		}

		// The patch replaces the whole list, so it must fail if that has changed.
		patch := o.Empty()
		patch.SetResourceVersion(live.ResourceVersion)
		patch.SetOwnerReferences(append(live.OwnerReferences, reference))
		err = client.Merge(ctx, o.Ref, patch.Object)
		if apierrors.IsConflict(err) {
			return kube.Waiting("%v", err)
		}
		return err
	})
	return owner, err
}
