package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

const parallelReads = 8

// Listing is the metadata of the objects of all kinds.
type Listing struct {
	Objects map[manifest.Ref]*metav1.ObjectMeta
	// Kinds are those that the cluster serves, each in the version that was read.
	Kinds []metav1.APIResource
	// Unread names each kind or API version that the cluster would not list, with its reason.
	Unread []string

	mu       sync.Mutex
	isWanted func(*metav1.ObjectMeta) bool
}

// ListAll reads the metadata of all that the garbage collector could delete in a namespace, or anywhere for "".
func (c *Client) ListAll(ctx context.Context, namespace string) (*Listing, error) {
	return c.ListAllMatching(ctx, namespace, anyObject)
}

// ListAllMatching is ListAll for only some objects, so that the others take no memory.
func (c *Client) ListAllMatching(ctx context.Context, namespace string, isWanted func(*metav1.ObjectMeta) bool) (*Listing, error) {
	// Each request to a webhook that does not answer takes half a minute.
	slow := time.AfterFunc(2*time.Second, func() { progress.SayWait(c.Log, "Waiting: the cluster is listing its objects") })
	defer slow.Stop()

	listing := &Listing{Objects: map[manifest.Ref]*metav1.ObjectMeta{}, isWanted: isWanted}
	var err error
	listing.Kinds, err = c.collectedKinds(ctx, listing)
	if err != nil {
		return nil, errors.Wrap(err, "listing the cluster's kinds")
	}
	return listing, c.addKinds(ctx, listing, namespace)
}

// ListKinds is ListAll, anywhere, for some of the kinds that an earlier listing has found.
func (c *Client) ListKinds(ctx context.Context, kinds []metav1.APIResource) (*Listing, error) {
	listing := &Listing{Objects: map[manifest.Ref]*metav1.ObjectMeta{}, Kinds: kinds, isWanted: anyObject}
	return listing, c.addKinds(ctx, listing, "")
}

func anyObject(*metav1.ObjectMeta) bool { return true }

func (c *Client) addKinds(ctx context.Context, listing *Listing, namespace string) error {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, kind := range listing.Kinds {
		if kind.Namespaced || namespace == "" {
			group.Go(func() error { return c.addKind(ctx, listing, kind, namespace) })
		}
	}
	err := group.Wait()
	slices.Sort(listing.Unread)
	return err
}

// collectedKinds returns each kind that the garbage collector deals with, in one version.
func (c *Client) collectedKinds(ctx context.Context, listing *Listing) ([]metav1.APIResource, error) {
	var groups []metav1.APIGroup
	err := c.Retry(ctx, func() (err error) {
		groups, err = c.groups(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}

	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups {
		// The metrics APIs can only be read, and their servers are often down.
		if strings.HasSuffix(group.Name, "metrics.k8s.io") {
			continue
		}
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}

	lists := make([][]metav1.APIResource, len(versions))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, version := range versions {
		group.Go(func() error {
			return c.readIfAble(ctx, listing, version.String(), func() (err error) {
				lists[i], err = c.resources(ctx, version.String())
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	kinds := map[schema.GroupKind]metav1.APIResource{}
	for i, list := range lists {
		for _, kind := range list {
			kind.Group, kind.Version = versions[i].Group, versions[i].Version
			key := schema.GroupKind{Group: kind.Group, Kind: kind.Kind}
			_, seen := kinds[key]
			isBetter := !seen || isStorageVersion(kind)
			if isCollected(kind) && isBetter {
				kinds[key] = kind
			}
		}
	}
	return slices.Collect(maps.Values(kinds)), nil
}

// isCollected reports whether the garbage collector deals with a kind. It ignores Events.
func isCollected(kind metav1.APIResource) bool {
	isEvent := kind.Name == "events" && slices.Contains([]string{"", "events.k8s.io"}, kind.Group)
	return !isEvent && slices.Contains(kind.Verbs, "list") && slices.Contains(kind.Verbs, "delete")
}

// isStorageVersion reports whether a kind is stored in this version, and so can be read while its conversion webhook is
// down. If Kubernetes ever changes the hash, the preferred version is read instead.
func isStorageVersion(kind metav1.APIResource) bool {
	sum := sha256.Sum256([]byte(kind.Group + "/" + kind.Version + "/" + kind.Kind))
	return kind.StorageVersionHash == base64.StdEncoding.EncodeToString(sum[:8])
}

// addKind adds the objects of one kind to a listing.
func (c *Client) addKind(ctx context.Context, listing *Listing, kind metav1.APIResource, namespace string) error {
	resource := schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Name}
	name := resource.GroupResource().String()

	// A list with a limit is answered even while the server cannot fill its cache for the kind.
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		list := &metav1.PartialObjectMetadataList{}
		err := c.readIfAble(ctx, listing, name, func() error {
			read, err := c.metadata.Resource(resource).Namespace(namespace).List(WithoutWarnings(ctx), options)
			if err == nil {
				list = read
			}
			return withRestartAdvice(err)
		})
		return list, err
	}

	err := eachItem(ctx, page, func(item runtime.Object) error {
		// The copy lets the rest of the page be freed.
		meta := item.(*metav1.PartialObjectMetadata).ObjectMeta
		listing.mu.Lock()
		defer listing.mu.Unlock()
		if listing.isWanted(&meta) {
			ref := manifest.Ref{APIVersion: resource.GroupVersion().String(), Kind: kind.Kind, Namespace: meta.Namespace, Name: meta.Name}
			listing.Objects[ref] = &meta
		}
		return nil
	})
	return errors.Wrapf(err, "listing %s", name)
}

// readIfAble reads a part of a listing. It does not wait for a part that is forbidden, or that needs a server which is
// down, since that server may be the very one that is being taken down.
func (c *Client) readIfAble(ctx context.Context, listing *Listing, name string, read func() error) error {
	return c.Retry(ctx, func() error {
		err := read()
		if err == nil || apierrors.IsNotFound(err) {
			return nil
		}

		// An extension server that is down shows when its GROUP/VERSION is read. Any other outage passes.
		isExtensionDown := apierrors.IsServiceUnavailable(err) && strings.Contains(name, "/")
		isDown := isExtensionDown || strings.Contains(err.Error(), "conversion webhook")
		if !isDown && !apierrors.IsForbidden(err) {
			return err
		}
		listing.mu.Lock()
		defer listing.mu.Unlock()
		listing.Unread = append(listing.Unread, fmt.Sprintf("%s: %v", name, err))
		return nil
	})
}
