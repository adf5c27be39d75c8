//go:build ignore

// This program stands in for kube-controller-manager where no official one exists. It has only the controllers that
// the embedded cluster and its tests run, with that program's defaults. It is compiled against k8s.io/kubernetes.
package main

import (
	"context"
	"flag"
	"log"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"
	"k8s.io/kubernetes/pkg/controller/clusterroleaggregation"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/endpoint"
	"k8s.io/kubernetes/pkg/controller/endpointslice"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/namespace"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	accounts "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/serviceaccount"
)

const (
	workers = 5
	resync  = 12 * time.Hour
	// rediscovery is how often the garbage collector looks for new kinds.
	rediscovery = 30 * time.Second
)

// controller is a controller that has asked for its informers, and can run once they have started.
type controller interface {
	Run(ctx context.Context, workers int)
}

// manager is what the controllers share.
type manager struct {
	config         *rest.Config
	signingKeyFile string
	typed          informers.SharedInformerFactory
	all            informerfactory.InformerFactory
	started        chan struct{}
}

func main() {
	var names []string
	flag.Func("controllers", "the controllers to run, with commas; may be repeated", func(list string) error {
		names = append(names, strings.Split(list, ",")...)
		return nil
	})
	kubeconfig := flag.String("kubeconfig", "", "the cluster's kubeconfig")
	signingKeyFile := flag.String("service-account-private-key-file", "", "the key that signs tokens")
	flag.Int("secure-port", 0, "ignored, since nothing is served")
	flag.Bool("leader-elect", false, "ignored, since only one runs")
	flag.Parse()

	config := must(clientcmd.BuildConfigFromFlags("", *kubeconfig))
	config.QPS, config.Burst = 20, 30
	m := manager{config: config, signingKeyFile: *signingKeyFile, started: make(chan struct{})}
	m.typed = informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), resync)
	m.all = informerfactory.NewInformerFactory(m.typed, metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(config), resync))

	ctx := context.Background()
	var controllers []controller
	for _, name := range names {
		controllers = append(controllers, m.newController(ctx, name))
	}

	m.all.Start(ctx.Done())
	close(m.started)
	for _, each := range controllers {
		go each.Run(ctx, workers)
	}
	select {} // It holds no state, so a signal may simply end it.
}

func (m manager) newController(ctx context.Context, name string) controller {
	config := rest.AddUserAgent(rest.CopyConfig(m.config), name)
	if name == "namespace" {
		// Emptying a namespace takes some requests for each kind.
		config.QPS, config.Burst = 20*config.QPS, 100*config.Burst
	}
	client := kubernetes.NewForConfigOrDie(config)
	core, apps, logger := m.typed.Core().V1(), m.typed.Apps().V1(), klog.Background()

	switch name {
	case "clusterrole-aggregation":
		return clusterroleaggregation.NewClusterRoleAggregation(m.typed.Rbac().V1().ClusterRoles(), client.RbacV1())
	case "garbagecollector":
		return m.newCollector(ctx, config, client)
	case "namespace":
		return namespace.NewNamespaceController(ctx, client, metadata.NewForConfigOrDie(config),
			client.Discovery().ServerPreferredNamespacedResources, core.Namespaces(), 5*time.Minute, corev1.FinalizerKubernetes)
	case "serviceaccount":
		return must(accounts.NewServiceAccountsController(logger, core.ServiceAccounts(), core.Namespaces(), client,
			accounts.DefaultServiceAccountsControllerOptions()))
	case "serviceaccount-token":
		signer := must(serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, must(keyutil.PrivateKeyFromFile(m.signingKeyFile))))
		return must(accounts.NewTokensController(logger, core.ServiceAccounts(), core.Secrets(), client,
			accounts.TokensControllerOptions{TokenGenerator: signer, RootCA: config.CAData}))
	case "deployment":
		return must(deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), core.Pods(), client))
	case "replicaset":
		return replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), client, replicaset.BurstReplicas)
	case "endpoint":
		return endpoint.NewEndpointController(ctx, core.Pods(), core.Services(), core.Endpoints(), client, 0)
	case "endpointslice":
		return endpointslice.NewController(ctx, core.Pods(), core.Services(), core.Nodes(), m.typed.Discovery().V1().EndpointSlices(), 100, client, 0)
	case "root-ca-cert-publisher":
		return must(rootcacertpublisher.NewPublisher(core.ConfigMaps(), core.Namespaces(), client, config.CAData))
	}
	log.Fatalf("this build has no controller %q; put the whole kube-controller-manager into $KUBEBUILDER_ASSETS", name)
	return nil
}

// collector is the garbage collector, with the client by which it learns of new kinds.
type collector struct {
	*garbagecollector.GarbageCollector
	client kubernetes.Interface
}

func (m manager) newCollector(ctx context.Context, config *rest.Config, client kubernetes.Interface) collector {
	// The collector resets the mapper when the kinds change, so the mapper has a discovery client of its own.
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kubernetes.NewForConfigOrDie(config).Discovery()))
	go func() {
		for range time.Tick(rediscovery) {
			mapper.Reset()
		}
	}()

	config.QPS *= 2 // Each deletion takes two requests.
	return collector{must(garbagecollector.NewGarbageCollector(ctx, client, metadata.NewForConfigOrDie(config), mapper,
		garbagecollector.DefaultIgnoredResources(), m.all, m.started)), client}
}

func (c collector) Run(ctx context.Context, workers int) {
	go c.Sync(ctx, c.client.Discovery(), rediscovery)
	c.GarbageCollector.Run(ctx, 4*workers, rediscovery)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
