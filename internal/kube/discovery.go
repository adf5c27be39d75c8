package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// groups returns the API groups other than the core's.
//
// This and resources are all the discovery that is needed. client-go's own would link every type of Kubernetes, whose
// start-up cost each load of the Tiltfile would pay.
func (c *Client) groups(ctx context.Context) ([]metav1.APIGroup, error) {
	var list metav1.APIGroupList
	err := decode(c.rest.Get().AbsPath("/apis").Do(ctx), &list)
	return list.Groups, err
}

// resources returns what the server has in an API version.
func (c *Client) resources(ctx context.Context, apiVersion string) ([]metav1.APIResource, error) {
	root := "/api"
	if strings.Contains(apiVersion, "/") {
		root = "/apis"
	}
	var list metav1.APIResourceList
	err := decode(c.rest.Get().AbsPath(root, apiVersion).Do(ctx), &list)
	return list.APIResources, err
}

// resource finds a kind on the server. It asks again for one that it has not seen, whose CRD may just have arrived.
func (c *Client) resource(ctx context.Context, ref manifest.Ref) (metav1.APIResource, error) {
	isKind := func(r metav1.APIResource) bool { return r.Kind == ref.Kind && !strings.Contains(r.Name, "/") }
	stored, _ := c.served.Load(ref.APIVersion)
	resources, _ := stored.([]metav1.APIResource)

	if !slices.ContainsFunc(resources, isKind) {
		var err error
		resources, err = c.resources(ctx, ref.APIVersion)
		if err != nil && !apierrors.IsNotFound(err) {
			return metav1.APIResource{}, err
		}
		c.served.Store(ref.APIVersion, resources)
	}

	if i := slices.IndexFunc(resources, isKind); i >= 0 {
		return resources[i], nil
	}
	return metav1.APIResource{}, notServed{ref}
}

// Serves reports whether the server has a kind.
func (c *Client) Serves(ctx context.Context, ref manifest.Ref) (isServed bool, _ error) {
	err := c.Retry(ctx, func() error {
		_, err := c.resource(ctx, ref)
		isServed = err == nil
		if errors.As(err, new(notServed)) {
			return nil
		}
		return err
	})
	return isServed, err
}

// ServesGroup reports whether the server has an API group. A version or a kind that is not "" must be in it too. It asks
// once, and takes a server that does not answer to have none.
func (c *Client) ServesGroup(ctx context.Context, name, version, kind string) bool {
	groups, _ := c.groups(ctx) // That counts as none.
	i := slices.IndexFunc(groups, func(group metav1.APIGroup) bool { return group.Name == name })
	if i < 0 {
		return false
	}

	return slices.ContainsFunc(groups[i].Versions, func(served metav1.GroupVersionForDiscovery) bool {
		if version != "" && served.Version != version {
			return false
		}
		if kind == "" {
			return true
		}
		resources, _ := c.resources(ctx, served.GroupVersion) // That counts as none.
		return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Kind == kind })
	})
}

// Place waits until an object's kind is served, and then gives the object the namespace that the kind calls for.
func (c *Client) Place(ctx context.Context, o *manifest.Object, defaultNamespace string) error {
	return c.Retry(ctx, func() error {
		resource, err := c.resource(ctx, o.Ref())
		if resource.Namespaced {
			o.SetNamespace(cmp.Or(o.GetNamespace(), defaultNamespace, "default"))
		} else if err == nil {
			o.SetNamespace("")
		}
		return err
	})
}

// collection has the clients for the objects of one kind, in one namespace or in all.
type collection struct {
	objects  dynamic.ResourceInterface
	metadata metadata.ResourceInterface
}

// send makes one request about an object, or about its collection if it has no name.
func (c *Client) send(ctx context.Context, ref manifest.Ref, request func(collection) error) error {
	if strings.Contains(ref.Namespace+ref.Name, "/") || ref.Name == ".." || ref.Namespace == ".." {
		return errors.Errorf("%s has a name that Kubernetes does not allow; correct it", ref)
	}
	resource, err := c.resource(ctx, ref)
	if err != nil {
		return err
	}
	if !resource.Namespaced {
		ref.Namespace = ""
	}

	address := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion().WithResource(resource.Name)
	return withRestartAdvice(request(collection{
		objects:  c.objects.Resource(address).Namespace(ref.Namespace),
		metadata: c.metadata.Resource(address).Namespace(ref.Namespace),
	}))
}

// sendIfExists is send with retries, for something that may not exist. It reports whether it does.
func (c *Client) sendIfExists(ctx context.Context, ref manifest.Ref, request func(collection) error) (found bool, err error) {
	err = c.Retry(ctx, func() error {
		err := c.send(ctx, ref, request)
		found = err == nil
		if apierrors.IsNotFound(err) || errors.As(err, new(notServed)) {
			return nil
		}
		return err
	})
	return found, errors.Wrap(err, ref.String())
}
