package why

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// node is an object's place in the tree, and what was read of it.
type node struct {
	ref manifest.Ref
	// resource is the kind's plural, or "" if the cluster does not serve it.
	resource string
	meta     metav1.ObjectMeta
	body     body
	// isOwn is set if the Cluster owns or has labelled it. Any other is only referred to, and may be shared.
	isOwn, isMissing bool
	// referrers are the objects that refer to it.
	referrers []referrer
	children  []*Object

	failures []*failure
	// gap is what the core waits for in it, or nil.
	gap *contract.Gap
}

// referrer is an object with the path of its reference.
type referrer struct {
	*Object
	field string
}

// Tree is a Cluster with the objects that it owns, has labelled or refers to.
type Tree struct {
	// objects are in the order of the page, once the tree is whole.
	objects []*Object
	lacks   []string

	client *kube.Client
	kinds  map[schema.GroupKind]metav1.APIResource
	byKey  map[string]*Object
	mu     sync.Mutex
}

// ReadTree reads a Cluster's tree.
func ReadTree(ctx context.Context, client *kube.Client, cluster manifest.Ref) (*Tree, error) {
	listing, err := listFor(ctx, client, cluster.Namespace, []string{cluster.Name})
	if err != nil {
		return nil, err
	}
	return readTree(ctx, client, listing, cluster.Name)
}

// listFor lists what may belong to some Clusters of a namespace. The objects of other Clusters are not kept.
func listFor(ctx context.Context, client *kube.Client, namespace string, clusters []string) (*kube.Listing, error) {
	return client.ListAllMatching(ctx, namespace, func(meta *metav1.ObjectMeta) bool {
		return slices.ContainsFunc(clusters, func(cluster string) bool { return mayBelongTo(cluster, meta) })
	})
}

// mayBelongTo reports whether an object is not labelled as another Cluster's.
func mayBelongTo(cluster string, meta *metav1.ObjectMeta) bool {
	name, isLabelled := meta.Labels[manifest.ClusterLabel]
	return !isLabelled || name == cluster || meta.Name == cluster
}

// readTree reads the tree of one of the Clusters whose objects were listed.
func readTree(ctx context.Context, client *kube.Client, listing *kube.Listing, cluster string) (*Tree, error) {
	t := &Tree{client: client, lacks: slices.Clone(listing.Unread), kinds: map[schema.GroupKind]metav1.APIResource{}, byKey: map[string]*Object{}}
	for _, kind := range listing.Kinds {
		t.kinds[schema.GroupKind{Group: kind.Group, Kind: kind.Kind}] = kind
	}
	root := t.addOwn(listing, cluster)
	if root == nil {
		return nil, errors.Errorf("the Cluster %s is gone, or cannot be read%s", cluster, strings.Join(append([]string{""}, t.lacks...), "; "))
	}

	// Each round reads the objects that the round before has referred to.
	for read := 0; read < len(t.objects) && ctx.Err() == nil; {
		round := t.objects[read:]
		read = len(t.objects)
		t.readAll(ctx, round)
		for _, o := range round {
			t.addReferred(o)
		}
	}
	t.arrange(root)
	return t, ctx.Err()
}

// addOwn adds the Cluster, what has its label, and what these own. It returns the Cluster, or nil.
func (t *Tree) addOwn(listing *kube.Listing, cluster string) (root *Object) {
	owned := map[types.UID][]manifest.Ref{}
	var queue []manifest.Ref
	for ref, meta := range listing.Objects {
		if !mayBelongTo(cluster, meta) {
			continue
		}
		for _, owner := range meta.OwnerReferences {
			owned[owner.UID] = append(owned[owner.UID], ref)
		}
		isRoot := ref.IsCluster() && ref.Name == cluster
		if isRoot || meta.Labels[manifest.ClusterLabel] == cluster {
			queue = append(queue, ref)
		}
	}

	for ; len(queue) > 0; queue = queue[1:] {
		if ref := queue[0]; t.byKey[ref.Key()] == nil {
			o := t.add(ref)
			o.meta, o.isOwn = *listing.Objects[ref], true
			queue = append(queue, owned[o.meta.UID]...)
			if ref.IsCluster() && ref.Name == cluster {
				root = o
			}
		}
	}
	return root
}

// add returns the tree's object for a reference, which it makes if need be.
func (t *Tree) add(ref manifest.Ref) *Object {
	if t.byKey[ref.Key()] == nil {
		o := &Object{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		o.ref, o.resource = ref, t.kinds[schema.GroupKind{Group: ref.Group(), Kind: ref.Kind}].Name
		t.byKey[ref.Key()], t.objects = o, append(t.objects, o)
	}
	return t.byKey[ref.Key()]
}

// readAll reads some objects at the same time. One that cannot be read keeps its place, with no state.
func (t *Tree) readAll(ctx context.Context, objects []*Object) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, o := range objects {
		group.Go(func() error {
			if err := t.read(ctx, o); err != nil {
				t.mu.Lock()
				defer t.mu.Unlock()
				t.lacks = append(t.lacks, err.Error())
			}
			return nil
		})
	}
	_ = group.Wait()
}

// read fills in an object. Of Kubernetes' own kinds, which include Secrets, it asks only for the metadata.
func (t *Tree) read(ctx context.Context, o *Object) error {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.QuickTimeout)
	defer cancel()
	switch {
	case o.resource == "":
		o.isMissing = true
	case o.ref.IsCustom():
		var read struct {
			Metadata metav1.ObjectMeta
			body
		}
		found, err := t.client.Get(ctx, o.ref, &read)
		if err != nil {
			return err
		}
		o.isMissing = !found
		if found {
			o.meta, o.body = read.Metadata, read.body
		}
	case !o.isOwn:
		meta, err := t.client.Metadata(ctx, o.ref)
		o.isMissing = meta == nil && err == nil
		if meta == nil {
			return err
		}
		o.meta = *meta
	}
	return nil
}

// arrange gives each object one parent, and sorts all from top to bottom.
func (t *Tree) arrange(root *Object) {
	// What was listed and is gone a moment later is no longer part of the tree.
	all := slices.DeleteFunc(t.objects, func(o *Object) bool { return o.isMissing && len(o.referrers) == 0 && o != root })
	slices.SortFunc(all, func(a, b *Object) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	byUID := map[types.UID]*Object{}
	for _, o := range all {
		byUID[o.meta.UID] = o
	}
	below := map[*Object][]*Object{}
	for _, o := range all {
		parent := cmp.Or(o.parentIn(byUID), root)
		below[parent] = append(below[parent], o)
	}

	t.objects = nil
	isPlaced := map[*Object]bool{}
	var place func(o, parent *Object)
	place = func(o, parent *Object) {
		if isPlaced[o] {
			return
		}
		isPlaced[o], t.objects = true, append(t.objects, o)
		if parent != nil {
			o.Depth, parent.children = parent.Depth+1, append(parent.children, o)
		}
		for _, child := range below[o] {
			place(child, o)
		}
	}

	// Objects that own each other are reached by no path from the Cluster.
	place(root, nil)
	for _, o := range all {
		place(o, root)
	}
}

// parentIn returns the object's controlling owner, or else any owner, or else what refers to it, or nil.
func (o *Object) parentIn(byUID map[types.UID]*Object) (parent *Object) {
	if len(o.referrers) > 0 {
		parent = o.referrers[0].Object
	}
	for _, owner := range o.meta.OwnerReferences {
		if found := byUID[owner.UID]; found != nil {
			parent = found
			if owner.Controller != nil && *owner.Controller {
				break
			}
		}
	}
	return parent
}

// Subject returns what tells the Cluster's entries in a log.
func (t *Tree) Subject() logs.Subject {
	subject := logs.Subject{Namespace: t.objects[0].Namespace, Cluster: t.objects[0].Name, Names: map[string]bool{}}
	for _, o := range t.objects {
		if o.isOwn || o.rank() < lastRank {
			subject.Names[o.Name] = true
		}
	}
	return subject
}

// kubectlName returns the arguments by which kubectl knows an object, quoted for a shell.
func (o *Object) kubectlName() string {
	words := []string{strings.TrimSuffix(o.resource+"."+o.ref.Group(), "."), o.Name}
	if o.Namespace != "" {
		words = append(words, "-n", o.Namespace)
	}
	return shellquote.Join(words...)
}
