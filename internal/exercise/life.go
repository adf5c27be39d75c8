package exercise

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
)

// lifeAnnotation has the life's ID on each object that was applied for it. Unlike a UID, it outlasts a move.
const lifeAnnotation = "tilt-prepare/exercise"

// life is one set of objects from its creation to its deletion. Its exported fields are what the journal stores.
type life struct {
	ID      string         `json:"id"`
	Applied []manifest.Ref `json:"applied"`
	// Strangers are the objects that were there before it. They are never its own, whoever owns them later.
	Strangers map[types.UID]bool `json:"strangers"`

	// rendered is its template, and class is that of its ClusterClass or nil. objects are those of both, in order. All are nil
	// for the life of an earlier run.
	rendered, class *template.Rendered
	objects         []*manifest.Object
	// ownNamespaces are those that this run has made.
	ownNamespaces []string
	began         time.Time
	inventory     *inventory
	// release frees what the life holds in this process.
	release func()
	// faultySteps are those that have had a finding in it.
	faultySteps []string
	// hangs is set once its deletion is stuck.
	hangs bool

	// last is the last look, and kinds are those of all its objects so far.
	last  *snapshot
	kinds map[string]bool

	// refusals counts the writes that were refused once, and creations the objects that the user's providers have made.
	refusals, creations atomic.Int32

	// mu guards the rest, which the gate uses too.
	mu      sync.Mutex
	members map[types.UID]bool
	history map[string]history
	rule    rule
}

// history names the user's providers that have written and made an object. Either may be "".
type history struct{ writer, maker string }

// rule decides whether a provider's write to one of the life's objects is refused.
type rule func(write) (isRefused bool)

func (l *life) init() *life {
	l.last, l.kinds, l.release, l.began = &snapshot{}, map[string]bool{}, func() {}, time.Now()
	l.members, l.history = map[types.UID]bool{}, map[string]history{}
	return l
}

// clusters returns the Clusters that were applied.
func (l *life) clusters() []manifest.Ref {
	return slices.DeleteFunc(slices.Clone(l.Applied), func(ref manifest.Ref) bool { return !ref.IsCluster() })
}

func (l *life) hasApplied(ref manifest.Ref) bool {
	return slices.ContainsFunc(l.Applied, func(each manifest.Ref) bool { return each.Key() == ref.Key() })
}

func (l *life) hasAppliedCustom(ref manifest.Ref) bool { return ref.IsCustom() && l.hasApplied(ref) }

// hasCluster reports whether one of the life's Clusters has a name.
func (l *life) hasCluster(namespace, name string) bool {
	return l.hasApplied(manifest.Ref{APIVersion: manifest.ClusterGroup + "/", Kind: "Cluster", Namespace: namespace, Name: name})
}

// claims reports whether an object belongs to the life: it was applied for it, has the label of one of its Clusters, or is
// owned by what belongs to it.
func (l *life) claims(ref manifest.Ref, o metav1.Object) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.members[o.GetUID()] || l.Strangers[o.GetUID()] {
		return l.members[o.GetUID()]
	}

	// An address that a claim of the user's has got from our pool has both for owners, and the claim controls it.
	owners := o.GetOwnerReferences()
	if controller := metav1.GetControllerOfNoCopy(o); controller != nil {
		owners = []metav1.OwnerReference{*controller}
	}
	isOwned := len(owners) > 0 && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !l.members[owner.UID] })
	isApplied := o.GetAnnotations()[lifeAnnotation] == l.ID && l.hasApplied(ref)

	// Another Cluster may take the name once ours has gone, or before ours is made.
	cluster := o.GetLabels()[manifest.ClusterLabel]
	isLabelled := !ref.IsCluster() && l.members[clusterMark(ref.Namespace, cluster)]
	if ref.IsCluster() && l.hasApplied(ref) {
		l.members[clusterMark(ref.Namespace, ref.Name)] = isApplied
	}

	if isApplied || isLabelled || isOwned {
		l.members[o.GetUID()] = true
	}
	return l.members[o.GetUID()]
}

// clusterMark stands among the members for the name of a Cluster, while that name was last seen on the life's own.
func clusterMark(namespace, name string) types.UID { return types.UID(namespace + "/" + name) }

// membersOf returns the life's objects in a listing.
func (l *life) membersOf(listing *kube.Listing) (members []manifest.Ref) {
	// The Clusters decide what their label means.
	for ref, meta := range listing.Objects {
		if ref.IsCluster() {
			l.claims(ref, meta)
		}
	}

	// Each round may find the owner of another object.
	for count := -1; count != len(members); {
		count, members = len(members), nil
		for ref, meta := range listing.Objects {
			if l.claims(ref, meta) {
				members = append(members, ref)
			}
		}
	}
	return members
}

// endangers reports whether the garbage collector may delete an object of the user's along with the life's.
func (l *life) endangers(o *metav1.ObjectMeta) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	isMember := func(owner metav1.OwnerReference) bool { return l.members[owner.UID] }
	isLasting := func(owner metav1.OwnerReference) bool { return owner.Kind == "Namespace" || l.Strangers[owner.UID] }
	return l.Strangers[o.UID] && slices.ContainsFunc(o.OwnerReferences, isMember) && !slices.ContainsFunc(o.OwnerReferences, isLasting)
}

// admit takes note of a provider's write, and decides whether it is refused. One to another's object never is.
func (l *life) admit(w write) (isRefused bool) {
	ref, isCreation := w.object.Ref(), w.operation == "CREATE"
	isMember := l.claims(ref, w.object)
	if !isMember && (!isCreation || !l.mayHaveCaused(w.object)) {
		return false
	}

	l.mu.Lock()
	l.members[w.object.GetUID()] = true
	known, rule := l.history[ref.Key()], l.rule
	known.writer = w.provider
	if isCreation {
		known.maker = w.provider
	}
	l.history[ref.Key()] = known
	l.mu.Unlock()

	isRefused = rule != nil && rule(w)
	if isCreation && !isRefused {
		l.creations.Add(1)
	}
	return isRefused
}

// mayHaveCaused reports whether a new object with no owner and no Cluster's label was made for the life. It was if it is in a
// namespace of this run's, or is named after the life's fresh name for a Cluster.
func (l *life) mayHaveCaused(o *manifest.Object) bool {
	if len(o.GetOwnerReferences()) > 0 || o.GetLabels()[manifest.ClusterLabel] != "" {
		return false
	}
	return slices.Contains(l.ownNamespaces, o.GetNamespace()) || strings.Contains(o.GetName(), l.ID)
}

// setRule puts a rule in force, or for nil lets all writes pass.
func (l *life) setRule(rule rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rule = rule
}

func (l *life) historyOf(ref manifest.Ref) history {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history[ref.Key()]
}

// writers returns the user's providers that have written to the life's objects.
func (l *life) writers() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.history {
		names = append(names, each.writer)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// involved returns the user's providers that have written to the life's objects or ship their kinds. With no sign of any, it
// returns all.
func (l *life) involved(p providers) []string {
	names := l.writers()
	for _, ref := range l.Applied {
		if name := p.ownerOfKind(ref); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		names = p.names
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
