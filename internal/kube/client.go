// Package kube talks to the one cluster that the guard has permitted. It leaves out client-go's typed clients, whose
// start-up cost every load of the Tiltfile would pay.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// FieldManager owns all fields that are applied.
const FieldManager = "tilt-prepare"

// acceptMetadataList asks for a list without the objects' content.
const acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// Client is bound to the server that the guard saw. No later change to the kubeconfig can send a write elsewhere.
// Its methods retry what may pass until their context ends.
type Client struct {
	*Context
	// Log is told what is being waited for.
	Log io.Writer
	// OwnKubeconfig is the path of the cluster's kubeconfig, if the user's does not have its context.
	OwnKubeconfig string

	rest       *rest.RESTClient
	restConfig *rest.Config
	// served maps an API version to its []metav1.APIResource.
	served sync.Map
}

// Connect returns a client for the named context, or the current one for "", if the guard permits it.
func Connect(name string, allowed []string, log io.Writer) (*Client, error) {
	guarded, err := Guard("", name, allowed)
	if err != nil {
		return nil, err
	}
	return guarded.Connect(log)
}

// ConnectTo returns a client for a kubeconfig that the caller has written itself, with one name for the context and
// its cluster.
func ConnectTo(kubeconfig, name string, log io.Writer) (*Client, error) {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	return (&Context{Name: name, ClusterName: name, Cluster: config.Clusters[name], config: config}).Connect(log)
}

// Connect returns a client for the context.
func (c *Context) Connect(log io.Writer) (*Client, error) {
	loader := clientcmd.NewNonInteractiveClientConfig(*c.config, c.Name, &clientcmd.ConfigOverrides{}, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, errors.Wrapf(err, "reading the kube context %q", c.Name)
	}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.UserAgent, config.Timeout = -1, FieldManager, requestTimeout
	config.WarningHandlerWithContext = maskedWarnings{rest.NewWarningWriter(log, rest.WarningWriterOptions{Deduplicate: true})}
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{Context: c, Log: log, rest: client, restConfig: config}, err
}

// Kubectl returns a command line with which the user can run kubectl on the client's cluster.
func (c *Client) Kubectl(args ...string) string {
	cluster := []string{"kubectl", "--context", c.Name}
	if c.OwnKubeconfig != "" {
		cluster = []string{"kubectl", "--kubeconfig", c.OwnKubeconfig}
	}
	return shellquote.Join(append(cluster, args...)...)
}

// decode returns a response's error, or reads its body into a value if there is one.
func decode(result rest.Result, into any) error {
	if err := result.Error(); err != nil || into == nil {
		return withRestartAdvice(err)
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// VersionPath returns the path under which the server has an API version.
func VersionPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// resource finds a kind on the server. It asks again for one that it has not seen, whose CRD may just have arrived.
func (c *Client) resource(ctx context.Context, ref manifest.Ref) (metav1.APIResource, error) {
	for _, fresh := range []bool{false, true} {
		if fresh {
			var list metav1.APIResourceList
			err := decode(c.rest.Get().AbsPath(VersionPath(ref.APIVersion)).Do(ctx), &list)
			if err != nil && !apierrors.IsNotFound(err) {
				return metav1.APIResource{}, err
			}
			c.served.Store(ref.APIVersion, list.APIResources)
		}
		stored, _ := c.served.Load(ref.APIVersion)
		resources, _ := stored.([]metav1.APIResource)
		isKind := func(r metav1.APIResource) bool { return r.Kind == ref.Kind && !strings.Contains(r.Name, "/") }
		if i := slices.IndexFunc(resources, isKind); i >= 0 {
			return resources[i], nil
		}
	}
	return metav1.APIResource{}, notServed{ref}
}

// Serves reports whether the server has a kind.
func (c *Client) Serves(ctx context.Context, ref manifest.Ref) (isServed bool, _ error) {
	err := c.Retry(ctx, func() error {
		_, err := c.resource(ctx, ref)
		if isServed = err == nil; errors.As(err, new(notServed)) {
			return nil
		}
		return err
	})
	return isServed, err
}

// path returns an object's path, or its collection's if it has no name.
func (c *Client) path(ctx context.Context, ref manifest.Ref) (string, error) {
	if strings.Contains(ref.Namespace+ref.Name, "/") || ref.Name == ".." || ref.Namespace == ".." {
		return "", errors.Errorf("%s has a name that Kubernetes does not allow; correct it", ref)
	}
	resource, err := c.resource(ctx, ref)
	if resource.Namespaced && ref.Namespace != "" {
		return path.Join(VersionPath(ref.APIVersion), "namespaces", ref.Namespace, resource.Name, ref.Name), err
	}
	return path.Join(VersionPath(ref.APIVersion), resource.Name, ref.Name), err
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

// requestIfExists sends a request about something that may not exist, and reports whether it does.
func (c *Client) requestIfExists(
	ctx context.Context, ref manifest.Ref, into any, request func() *rest.Request,
) (found bool, err error) {
	err = c.Retry(ctx, func() error {
		address, err := c.path(ctx, ref)
		if err == nil {
			err = decode(request().AbsPath(address).Do(ctx), into)
		}
		if found = err == nil; apierrors.IsNotFound(err) || errors.As(err, new(notServed)) {
			return nil
		}
		return err
	})
	return found, errors.Wrap(err, ref.String())
}

// Get reads an object, and reports whether it exists.
func (c *Client) Get(ctx context.Context, ref manifest.Ref, into any) (bool, error) {
	return c.requestIfExists(ctx, ref, into, c.rest.Get)
}

// Metadata reads an object's metadata alone, and returns nil if it does not exist.
func (c *Client) Metadata(ctx context.Context, ref manifest.Ref) (*metav1.ObjectMeta, error) {
	var partial metav1.PartialObjectMetadata
	const accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	request := func() *rest.Request { return c.rest.Get().SetHeader("Accept", accept) }
	found, err := c.requestIfExists(ctx, ref, &partial, request)
	if !found {
		return nil, err
	}
	return &partial.ObjectMeta, nil
}

// List reads the objects of a kind that match a label selector: in one namespace, or all if ref has none.
func List[T any](ctx context.Context, c *Client, ref manifest.Ref, selector string) ([]T, error) {
	var list struct{ Items []T }
	request := func() *rest.Request { return c.rest.Get().Param("labelSelector", selector) }
	_, err := c.requestIfExists(ctx, ref, &list, request)
	return list.Items, err
}

// ListMetadata is List for the metadata alone of all objects of a kind.
func (c *Client) ListMetadata(ctx context.Context, ref manifest.Ref) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	request := func() *rest.Request { return c.rest.Get().SetHeader("Accept", acceptMetadataList) }
	_, err := c.requestIfExists(ctx, ref, &list, request)
	return list.Items, err
}

// Raw reads a path of the API, with its query, once.
func (c *Client) Raw(ctx context.Context, uri string) ([]byte, error) {
	return c.request(http.MethodGet, uri).MaxRetries(0).DoRaw(ctx)
}

// Stream is Raw for an answer that is long, or slow to end. Only the context limits its time.
func (c *Client) Stream(ctx context.Context, uri string) (io.ReadCloser, error) {
	config := rest.CopyConfig(c.restConfig)
	config.Timeout = 0
	patient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return (&Client{rest: patient}).request(http.MethodGet, uri).MaxRetries(0).Stream(ctx)
}

// request keeps the path prefix of a server behind a proxy, which the library's RequestURI would drop.
func (c *Client) request(method, uri string) *rest.Request {
	address, rawQuery, _ := strings.Cut(uri, "?")
	request := c.rest.Verb(method).AbsPath(address)
	query, _ := url.ParseQuery(rawQuery)
	for name := range query {
		request.Param(name, query.Get(name))
	}
	return request
}
