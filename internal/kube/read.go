package kube

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// pageSize is how many objects of a long list are read at once.
const pageSize = 500

// convert reads an object into a struct. It goes by way of JSON, so that the struct's fields need no tags.
func convert(object, into any) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Get reads an object, and reports whether it exists.
func (c *Client) Get(ctx context.Context, ref manifest.Ref, into any) (bool, error) {
	return c.sendIfExists(ctx, ref, func(in collection) error {
		object, err := in.objects.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return convert(object.Object, into)
	})
}

// Metadata reads an object's metadata alone, and returns nil if it does not exist.
func (c *Client) Metadata(ctx context.Context, ref manifest.Ref) (*metav1.ObjectMeta, error) {
	var partial *metav1.PartialObjectMetadata
	found, err := c.sendIfExists(ctx, ref, func(in collection) (err error) {
		partial, err = in.metadata.Get(ctx, ref.Name, metav1.GetOptions{})
		return err
	})
	if !found {
		return nil, err
	}
	return &partial.ObjectMeta, nil
}

// List reads the objects of a kind that match a label selector: in one namespace, or all if ref has none.
func List[T any](ctx context.Context, c *Client, ref manifest.Ref, selector string) (items []T, err error) {
	_, err = c.sendIfExists(ctx, ref, func(in collection) error {
		list, err := in.objects.List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		return convert(list.UnstructuredContent()["items"], &items)
	})
	return items, err
}

// ListMetadata is List for the metadata alone of all objects of a kind.
func (c *Client) ListMetadata(ctx context.Context, ref manifest.Ref) (items []metav1.PartialObjectMetadata, err error) {
	_, err = c.sendIfExists(ctx, ref, func(in collection) error {
		list, err := in.metadata.List(ctx, metav1.ListOptions{})
		if err == nil {
			items = list.Items
		}
		return err
	})
	return items, err
}

// Selection names the objects of a resource that match a field selector: in one namespace, or in all for "".
type Selection struct {
	Resource          schema.GroupVersionResource
	Namespace, Fields string
}

// Each reads the selected objects a page at a time, and gives each to a function. It tries each page once.
func Each[T any](ctx context.Context, c *Client, selection Selection, take func(T)) error {
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.FieldSelector = selection.Fields
		return c.objects.Resource(selection.Resource).Namespace(selection.Namespace).List(ctx, options)
	}

	return eachItem(ctx, page, func(item runtime.Object) error {
		var typed T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.(*unstructured.Unstructured).Object, &typed); err != nil {
			return err
		}
		take(typed)
		return nil
	})
}

// EachMetadata is Each for the metadata alone of all objects of a resource.
func (c *Client) EachMetadata(ctx context.Context, resource schema.GroupVersionResource, take func(*metav1.PartialObjectMetadata)) error {
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.metadata.Resource(resource).List(ctx, options)
	}
	return eachItem(ctx, page, func(item runtime.Object) error {
		take(item.(*metav1.PartialObjectMetadata))
		return nil
	})
}

// eachItem goes through a list's pages. It reads only one ahead, which bounds the memory.
func eachItem(ctx context.Context, page pager.ListPageFunc, take func(runtime.Object) error) error {
	return (&pager.ListPager{PageSize: pageSize, PageFn: page}).EachListItem(ctx, metav1.ListOptions{}, take)
}

// Watch gives a function each selected object, and then each change, until the watch or the context ends.
func (c *Client) Watch(ctx context.Context, selection Selection, take func(watch.EventType, *unstructured.Unstructured)) error {
	patient, err := c.withoutTimeout()
	if err != nil {
		return err
	}
	options := metav1.ListOptions{FieldSelector: selection.Fields}
	watcher, err := patient.objects.Resource(selection.Resource).Namespace(selection.Namespace).Watch(ctx, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()

	for event := range watcher.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			break
		}
		take(event.Type, object)
	}
	return nil
}

// ClusterUID returns the UID of the cluster's first namespace, which tells one cluster from another.
func (c *Client) ClusterUID(ctx context.Context) (types.UID, error) {
	namespace, err := c.Metadata(ctx, manifest.CoreRef("Namespace", "", metav1.NamespaceSystem))
	if namespace == nil {
		return "", cmp.Or(err, errors.Errorf("the cluster %s has no namespace %s", c.Name, metav1.NamespaceSystem))
	}
	return namespace.UID, nil
}
