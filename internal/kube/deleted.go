package kube

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// Deleted is an object that has been deleted.
type Deleted struct {
	manifest.Instance
	// IsPending is set while the object is still there, and Finalizers are then those that hold it.
	IsPending  bool
	Finalizers []string
}

func (d Deleted) String() string {
	switch {
	case !d.IsPending:
		return d.Ref.String() + " was deleted"
	case len(d.Finalizers) == 0:
		return d.Ref.String() + " is being deleted"
	}
	return d.Ref.String() + " is being deleted, and waits for " + strings.Join(d.Finalizers, ", ")
}

// FindDeleted returns those of some objects that are gone or going. It takes about one request for each kind. A kind
// that this user may not list is left out.
func (c *Client) FindDeleted(ctx context.Context, objects []manifest.Instance) ([]Deleted, error) {
	var mu sync.Mutex
	var deleted []Deleted

	var group errgroup.Group
	for collection, wanted := range byCollection(objects) {
		group.Go(func() error {
			listed, err := c.ListMetadata(WithoutWarnings(ctx), collection)
			if apierrors.IsForbidden(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			deleted = append(deleted, deletedAmong(wanted, listed)...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	slices.SortFunc(deleted, func(a, b Deleted) int { return strings.Compare(a.Key(), b.Key()) })
	return deleted, nil
}

// byCollection sorts objects by the list that has them. One list covers all namespaces, so that ten providers cost little
// more than one. Each workload cluster brings Secrets and ConfigMaps, so those are listed by namespace.
func byCollection(objects []manifest.Instance) map[manifest.Ref][]manifest.Instance {
	collections := map[manifest.Ref][]manifest.Instance{}
	for _, o := range objects {
		collection := manifest.Ref{APIVersion: o.APIVersion, Kind: o.Kind}
		if o.Is("", "Secret", "ConfigMap") {
			collection.Namespace = o.Namespace
		}
		collections[collection] = append(collections[collection], o)
	}
	return collections
}

func deletedAmong(wanted []manifest.Instance, listed []metav1.PartialObjectMetadata) (deleted []Deleted) {
	byUID := map[types.UID]*metav1.ObjectMeta{}
	for i := range listed {
		byUID[listed[i].UID] = &listed[i].ObjectMeta
	}

	for _, o := range wanted {
		switch live := byUID[o.UID]; {
		case live == nil:
			deleted = append(deleted, Deleted{Instance: o})
		case live.DeletionTimestamp != nil:
			deleted = append(deleted, Deleted{Instance: o, IsPending: true, Finalizers: live.Finalizers})
		}
	}
	return deleted
}
