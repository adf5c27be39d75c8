package kube

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// FieldManager owns all fields that are applied.
const FieldManager = "tilt-prepare"

// Client is bound to the server that the guard saw. No later change to the kubeconfig can send a write elsewhere.
// Its methods retry what may pass until their context ends.
type Client struct {
	*Context
	// Log is told what is being waited for.
	Log io.Writer
	// OwnKubeconfig is the path of the cluster's kubeconfig, if the user's does not have its context.
	OwnKubeconfig string

	objects  dynamic.Interface
	metadata metadata.Interface
	// rest is for what is no object, such as discovery, a log or a health check.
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
	return c.newClient(config, log)
}

func (c *Context) newClient(config *rest.Config, log io.Writer) (*Client, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	objects, objectsErr := dynamic.NewForConfigAndClient(config, httpClient)
	partial, metadataErr := metadata.NewForConfigAndClient(config, httpClient)
	plain, restErr := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)

	client := &Client{Context: c, Log: log, objects: objects, metadata: partial, rest: plain, restConfig: config}
	return client, stderrors.Join(objectsErr, metadataErr, restErr)
}

// withoutTimeout returns a client for answers that are long, or slow to end. Only their context limits their time.
func (c *Client) withoutTimeout() (*Client, error) {
	config := rest.CopyConfig(c.restConfig)
	config.Timeout = 0
	return c.newClient(config, c.Log)
}

// Kubectl returns a command line with which the user can run kubectl on the client's cluster.
func (c *Client) Kubectl(args ...string) string {
	cluster := []string{"kubectl", "--context", c.Name}
	if c.OwnKubeconfig != "" {
		cluster = []string{"kubectl", "--kubeconfig", c.OwnKubeconfig}
	}
	return shellquote.Join(append(cluster, args...)...)
}

// Raw reads a path of the API, with its query, once.
func (c *Client) Raw(ctx context.Context, uri string) ([]byte, error) {
	return c.request(http.MethodGet, uri).MaxRetries(0).DoRaw(ctx)
}

// Stream is Raw for an answer that is long, or slow to end.
func (c *Client) Stream(ctx context.Context, uri string) (io.ReadCloser, error) {
	patient, err := c.withoutTimeout()
	if err != nil {
		return nil, err
	}
	return patient.request(http.MethodGet, uri).MaxRetries(0).Stream(ctx)
}

// decode returns a response's error, or reads its body into a value.
func decode(result rest.Result, into any) error {
	body, err := result.Raw()
	if err != nil {
		return withRestartAdvice(result.Error())
	}
	return json.Unmarshal(body, into)
}

// request keeps the path prefix of a server behind a proxy, which the library's RequestURI would drop.
func (c *Client) request(method, uri string) *rest.Request {
	address, rawQuery, _ := strings.Cut(uri, "?")
	request := c.rest.Verb(method).AbsPath(address)
	query, _ := url.ParseQuery(rawQuery) // A malformed parameter is left out.
	for name := range query {
		request.Param(name, query.Get(name))
	}
	return request
}
