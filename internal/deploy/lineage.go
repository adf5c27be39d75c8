package deploy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// dependent is an object that has an owner.
type dependent struct {
	ref  manifest.Ref
	live *metav1.ObjectMeta
}

// lineage is what is known of who owns what.
type lineage struct {
	// dependents holds the direct dependents of each owner.
	dependents map[types.UID][]dependent
	// unread names each kind that could not be listed, with its reason.
	unread []string
}

func newLineage(listing *kube.Listing) lineage {
	l, objects := lineage{dependents: map[types.UID][]dependent{}, unread: listing.Unread}, listing.Objects
	byKey := func(a, b manifest.Ref) int { return cmp.Compare(a.Key(), b.Key()) }
	for _, ref := range slices.SortedFunc(maps.Keys(objects), byKey) {
		for _, owner := range objects[ref].OwnerReferences {
			l.dependents[owner.UID] = append(l.dependents[owner.UID], dependent{ref, objects[ref]})
		}
	}
	return l
}

// controllersBelow returns the field managers that have written an owner reference anywhere below an object. That is
// how a controller is known, whatever its name. kubectl is none, though a user may write a reference with it.
func (l lineage) controllersBelow(root types.UID) map[string]bool {
	controllers, seen := map[string]bool{}, map[types.UID]bool{root: true}
	for owners := []types.UID{root}; len(owners) > 0; owners = owners[1:] {
		for _, d := range l.dependents[owners[0]] {
			for _, manager := range d.givenBy(owners[0]) {
				controllers[manager] = !strings.HasPrefix(manager, "kubectl")
			}
			if !seen[d.live.UID] {
				seen[d.live.UID], owners = true, append(owners, d.live.UID)
			}
		}
	}
	return controllers
}

// kubectlCreators are the field managers under which kubectl creates and applies objects.
var kubectlCreators = []string{"kubectl-create", "kubectl-client-side-apply", "kubectl"}

// wasMadeFor reports whether an object that no record lists was made for an owner, rather than given to it later. It
// must be no older than since, not come from kubectl without that owner, and have content from one of the controllers or
// from whoever gave it that owner. One with no content needs none of those.
func (d dependent) wasMadeFor(owner types.UID, since metav1.Time, controllers map[string]bool) bool {
	if d.live.CreationTimestamp.Before(&since) {
		return false
	}

	authors, givers := d.managers(hasContent), d.givenBy(owner)
	for _, entry := range d.live.ManagedFields {
		if slices.Contains(kubectlCreators, entry.Manager) && !slices.Contains(givers, entry.Manager) {
			return false
		}
	}
	return len(authors) == 0 || slices.ContainsFunc(authors, func(author string) bool {
		return controllers[author] || slices.Contains(givers, author)
	})
}

// givenBy returns the field managers that have written the object's reference to an owner.
func (d dependent) givenBy(owner types.UID) []string {
	reference := fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(owner)))
	return d.managers(func(fields *fieldpath.Set) bool { return fields.Has(reference) })
}

// managers returns the object's field managers whose fields pass a test. It leaves out those of subresources.
func (d dependent) managers(test func(*fieldpath.Set) bool) (names []string) {
	for _, entry := range d.live.ManagedFields {
		if fields, err := fieldsOf(entry); err == nil && entry.Subresource == "" && test(fields) {
			names = append(names, entry.Manager)
		}
	}
	return names
}

// hasContent reports whether any of some fields lies outside the metadata and the status.
func hasContent(fields *fieldpath.Set) (found bool) {
	// The library's All panics in a loop that ends early.
	fields.Iterate(func(path fieldpath.Path) {
		name := path[0].FieldName
		isContent := name != nil && *name != "metadata" && *name != "status"
		found = found || isContent
	})
	return found
}
