package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/tilt-dev/clusterid"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// Context is a kube context that may be written to.
type Context struct {
	Name string
	// ClusterName is the name of its cluster in the kubeconfig, such as kind-capi-test.
	ClusterName string
	Cluster     *clientcmdapi.Cluster
	Product     clusterid.Product

	config *clientcmdapi.Config
}

// KindName returns the name under which kind knows the context's cluster.
func (c *Context) KindName() string {
	return strings.TrimPrefix(c.ClusterName, "kind-")
}

// Namespace returns where kubectl would put an object that names no namespace.
func (c *Context) Namespace() string {
	return cmp.Or(c.config.Contexts[c.Name].Namespace, "default")
}

// Kubeconfig returns a kubeconfig that holds this context alone.
func (c *Context) Kubeconfig() ([]byte, error) {
	config := c.config.DeepCopy()
	config.CurrentContext = c.Name
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return nil, err
	}
	return clientcmd.Write(*config)
}

// Guard returns the named context, or the current one for "", if it is a local cluster or one of allowed. It reads
// a kubeconfig, or the user's own for "".
func Guard(kubeconfig, name string, allowed []string) (*Context, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := rules.Load()
	if err != nil {
		return nil, errors.Wrap(err, "reading the kubeconfig")
	}

	name = cmp.Or(name, config.CurrentContext)
	if name == "" {
		return nil, &finding.Finding{
			Message: "there is no kube context",
			Cure:    "create a cluster with `tilt-prepare cluster up`, or pick one with `kubectl config use-context`",
		}
	}
	entry := config.Contexts[name]
	if entry == nil || config.Clusters[entry.Cluster] == nil {
		return nil, &finding.Finding{
			Message: fmt.Sprintf("the kube context %q or its cluster is not in the kubeconfig", name),
			Cure:    "create the cluster again, and restart Tilt",
		}
	}

	cluster := config.Clusters[entry.Cluster]
	product := clusterid.ProductFromContext(entry, cluster)
	if !product.IsDevCluster() && !slices.Contains(allowed, name) {
		return nil, &finding.Finding{
			Message: fmt.Sprintf("the kube context %q is not a local cluster, so nothing is written to it", name),
			Cure:    "switch with `kubectl config use-context`, or add it to allowed_contexts in the settings",
		}
	}
	return &Context{Name: name, ClusterName: entry.Cluster, Cluster: cluster, Product: product, config: config}, nil
}
