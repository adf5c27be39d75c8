package exercise

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
)

// snapshot is how a life stands at one moment.
type snapshot struct {
	// objects are sorted by their keys.
	objects []*manifest.Object
	// outside are the lines that the inventory has gained since the life began.
	outside []string
	// unprovisioned says what each Cluster lacks to be provisioned.
	unprovisioned []problem
	// refusals counts the writes that were refused once, each of which is progress of a kind.
	refusals int
}

// find returns the object of a name, or nil.
func (s *snapshot) find(ref manifest.Ref) *manifest.Object {
	i := slices.IndexFunc(s.objects, func(o *manifest.Object) bool { return o.Ref().Key() == ref.Key() })
	if i < 0 {
		return nil
	}
	return s.objects[i]
}

// list reads the metadata of all objects in the cluster, or only of the kinds that the life has had.
func (r *run) list(ctx context.Context, isThorough bool) (*kube.Listing, error) {
	if r.kinds == nil {
		listing, err := r.client.ListAll(ctx, "")
		if err != nil {
			return nil, err
		}
		r.kinds = slices.DeleteFunc(listing.Kinds, func(kind metav1.APIResource) bool {
			return kind.Kind == "CustomResourceDefinition" || kind.Kind == "Namespace"
		})
	}
	return r.client.ListKinds(ctx, slices.DeleteFunc(slices.Clone(r.kinds), func(kind metav1.APIResource) bool {
		return !isThorough && !r.life.kinds[kind.Kind]
	}))
}

// look returns how the life stands now.
func (r *run) look(ctx context.Context, isThorough bool) (*snapshot, error) {
	l := r.life
	listing, err := r.list(ctx, isThorough)
	if err != nil {
		return nil, err
	}
	if err := r.protectStrangers(ctx, listing); err != nil {
		return nil, err
	}

	// An object that was there before is asked for by name, since a kind that cannot be listed would seem to have gone.
	members := l.membersOf(listing)
	for _, o := range l.last.objects {
		if !slices.Contains(members, o.Ref()) {
			members = append(members, o.Ref())
		}
	}
	slices.SortFunc(members, func(a, b manifest.Ref) int { return strings.Compare(a.Key(), b.Key()) })

	now := &snapshot{refusals: int(l.refusals.Load())}
	for _, ref := range members {
		o, listed := l.last.find(ref), listing.Objects[ref]
		if o == nil || listed == nil || o.GetResourceVersion() != listed.ResourceVersion {
			o = &manifest.Object{}
			if found, err := r.client.Get(ctx, ref, o); err != nil {
				return nil, err
			} else if !found || !l.claims(ref, o) {
				continue
			}
		}
		now.objects, l.kinds[ref.Kind] = append(now.objects, o), true
	}
	l.last = now

	now.unprovisioned, err = r.findUnprovisioned(ctx, now)
	if err != nil {
		return nil, err
	}
	now.outside, err = l.inventory.added(ctx)
	return now, err
}

// protectStrangers keeps the garbage collector from deleting an object of the user's that one of the life's has adopted.
func (r *run) protectStrangers(ctx context.Context, listing *kube.Listing) error {
	for ref, meta := range listing.Objects {
		if !r.life.endangers(meta) {
			continue
		}
		owner, err := deploy.AddLastingOwner(ctx, r.client, manifest.Instance{Ref: ref, UID: meta.UID})
		if err != nil {
			return errors.Wrapf(err, "%s is yours, and would go with an object of this run that has adopted it", ref)
		}
		if owner != nil {
			fmt.Fprintf(r.session.Log, "  An object of this run has adopted your %s. So that it stays, %s now owns it too.\n", ref, owner)
		}
	}
	return nil
}

// findUnprovisioned returns what the Clusters that have infrastructure lack to be provisioned.
func (r *run) findUnprovisioned(ctx context.Context, now *snapshot) (problems []problem, _ error) {
	for _, o := range now.objects {
		hasInfrastructure := o.Text("spec", "infrastructureRef", "name")+o.Text("spec", "topology", "version") != ""
		if !o.Ref().IsCluster() || !hasInfrastructure || o.GetDeletionTimestamp() != nil {
			continue
		}
		obstacle, err := template.Obstacle(ctx, r.client, o.Ref(), template.Provisioned, r.session.Secrets)
		if err != nil {
			return nil, err
		}
		if obstacle != "" {
			problems = append(problems, problem{object: o.Ref(), text: fmt.Sprintf("%s is not provisioned: %s", o.Ref(), obstacle)})
		}
	}
	return problems, nil
}

// isJudged reports whether an object is of a kind that one of the user's providers ships, or has been written by one. Where
// writes cannot be seen, that goes for each kind outside the core's main group.
func (r *run) isJudged(ref manifest.Ref) bool {
	mayBeWritten := r.gate == nil && ref.Group() != manifest.ClusterGroup
	return r.providerOf(ref) != "" || mayBeWritten
}

// providerOf returns the user's provider that ships an object's kind or has written it, or "".
func (r *run) providerOf(ref manifest.Ref) string {
	return cmp.Or(r.providers.ownerOfKind(ref), r.life.historyOf(ref).writer)
}
