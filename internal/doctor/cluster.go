package doctor

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// connect returns a client for the management cluster, or nil if there is none to check further.
func (e *examination) connect(connect func() (*kube.Client, error)) *kube.Client {
	if e.plan.Cluster.Embedded {
		own := embedded.Of(workdir.Dir(e.plan.Dir), io.Discard)
		if missing := own.Missing(); len(missing) > 0 {
			e.found(Problem, "cluster", fmt.Sprintf("%s does not run; its log is in %s", missing[0], own.Dir),
				"run `tilt-prepare cluster up --cluster embedded`, unless a running loop starts it again within seconds")
			return nil
		}
		client, err := own.Connect()
		if err != nil {
			e.ok("cluster", "embedded, and not running; `tilt-prepare up` starts it with %s", own.Programs())
			return nil
		}
		e.ok("cluster", "embedded, and running; its kubeconfig is %s", own.Kubeconfig())
		return client
	}
	client, err := connect()
	if err != nil {
		e.foundError("context", err, "correct the kubeconfig")
		return nil
	}
	client.Log = io.Discard
	e.ok("context", "%s is allowed", client.Name)
	return client
}

// checkCoreInCluster finds a provider that needs a core which is neither enabled nor in the cluster.
func (e *examination) checkCoreInCluster(ctx context.Context, client *kube.Client) {
	isCore := func(p *plan.Provider) bool { return p.Name == catalog.CoreName || p.Type == provider.Core }
	if e.anyProvider(isCore) || !e.anyProvider(func(p *plan.Provider) bool { return p.CAPIVersion != "" }) {
		return
	}
	if crd, err := client.Metadata(ctx, manifest.CRDRef("clusters."+manifest.ClusterGroup)); crd == nil && err == nil {
		e.found(Problem, "core", "a provider is built with Cluster API, but the core is neither enabled nor in the cluster",
			"remove enable_core_provider from the settings, or install the core")
	}
}

func (e *examination) checkCluster(ctx context.Context, connect func() (*kube.Client, error)) {
	client := e.connect(connect)
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if _, err := client.Raw(ctx, "/version?timeout=5s"); err != nil {
		e.found(Problem, "cluster", err.Error(), "start the cluster; `tilt-prepare cluster up` starts or creates that of kind")
		return
	}

	// A plain operator on its own cluster has nothing to do with clusterctl.
	isRelated := func(p *plan.Provider) bool { return p.Type != provider.Other || p.CAPIVersion != "" }
	if !e.plan.Cluster.Embedded || e.anyProvider(isRelated) {
		e.checkInventory(ctx, client)
	}
	e.checkCoreInCluster(ctx, client)
	e.checkImageRoute(ctx, client)
	if !e.anyProvider((*plan.Provider).OnHost) {
		return
	}
	address, err := endpoint.Address(ctx, client, e.plan.Cluster)
	if err == nil {
		err = endpoint.CheckReach(ctx, client, address)
	}
	if err != nil {
		e.found(Problem, "host", err.Error(),
			"let the cluster's network through this machine's firewall, set host_address, or set `run: pod`")
		return
	}
	e.ok("host", "the API server reaches this machine at %s", address)
}

// checkImageRoute finds out whether a built image has a way into the cluster.
func (e *examination) checkImageRoute(ctx context.Context, client *kube.Client) {
	if e.plan.Cluster.DefaultRegistry != "" || !e.anyProvider(buildsImage) {
		return
	}
	if announced, _ := client.Metadata(ctx, manifest.RegistryAnnouncement); announced != nil {
		e.ok("images", "the cluster has a local registry")
		return
	}
	if client.Product != clusterid.ProductKIND {
		e.found(Warning, "images", "there is no registry, so pods get images only if the cluster shares this machine's engine",
			"set default_registry")
		return
	}
	e.ok("images", "they are loaded into kind")
}

func buildsImage(p *plan.Provider) bool { return p.Build != nil && !p.OnHost() }

func (e *examination) checkInventory(ctx context.Context, client *kube.Client) {
	entries, err := kube.List[manifest.InventoryEntry](ctx, client, manifest.InventoryRef("", ""), "")
	if err != nil {
		e.found(Warning, "inventory", err.Error(), "check your rights in this cluster")
		return
	}
	before, cores := len(e.results), 0
	seen := map[string]string{}
	for _, entry := range entries {
		remove := "run: " + client.Kubectl("delete", "providers.clusterctl.cluster.x-k8s.io", entry.Name, "--namespace", entry.Namespace)
		if namespace, twice := seen[entry.Name]; twice {
			const twice = "%s is listed in both %s and %s, which clusterctl refuses"
			e.found(Problem, "inventory", fmt.Sprintf(twice, entry.Name, namespace, entry.Namespace), "keep one; for this one, "+remove)
		} else if entry.Type == provider.Core && entry.ProviderName != "cluster-api" {
			e.found(Problem, "inventory",
				fmt.Sprintf("%s is listed as a CoreProvider, and clusterctl demands exactly one core", entry.Name), remove)
		} else if entry.Type == provider.Core {
			cores++
		}
		seen[entry.Name] = entry.Namespace
	}
	if len(entries) > 0 && cores == 0 {
		e.found(Warning, "inventory", "it lists no core, so clusterctl cannot upgrade or move",
			"enable the core if you need clusterctl")
	}
	if len(e.results) == before {
		e.ok("inventory", "%d entries, none that clusterctl would refuse", len(entries))
	}
}
