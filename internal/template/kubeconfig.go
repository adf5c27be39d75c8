package template

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// FindCluster returns the newest Cluster of a selection.
func FindCluster(ctx context.Context, client *kube.Client, p *plan.Plan, selection Selection) (manifest.Ref, error) {
	clusters, err := client.Clusters(ctx, selection.Namespace, "")
	if err != nil {
		return manifest.Ref{}, err
	}
	records, err := readRecords(ctx, client)
	if err != nil {
		return manifest.Ref{}, err
	}
	records = selection.filter(p, records)
	clusters = slices.DeleteFunc(clusters, func(c metav1.PartialObjectMetadata) bool {
		hasOtherName := selection.ClusterName != "" && c.Name != selection.ClusterName
		hasOtherTemplate := selection.Template != "" && !deploy.CreatedByAny(records, clusterRef(c), &c.ObjectMeta)
		return hasOtherName || hasOtherTemplate
	})
	if len(clusters) == 0 {
		const fix = "create one, or see `kubectl get clusters --all-namespaces`"
		return manifest.Ref{}, &finding.Finding{Message: "there is no such Cluster", Cure: fix}
	}
	newest := slices.MaxFunc(clusters, func(a, b metav1.PartialObjectMetadata) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return manifest.Ref{Namespace: newest.Namespace, Name: newest.Name}, nil
}

func clusterRef(c metav1.PartialObjectMetadata) manifest.Ref {
	return manifest.Ref{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
}

// FetchKubeconfig waits for a workload cluster's kubeconfig, writes it, and returns the file's path.
func FetchKubeconfig(ctx context.Context, client *kube.Client, p *plan.Plan, cluster manifest.Ref) (string, error) {
	ref := manifest.CoreRef("Secret", cluster.Namespace, cluster.Name+"-kubeconfig")
	var secret corev1.Secret
	if err := client.Retry(ctx, func() error {
		if _, err := client.Get(ctx, ref, &secret); err != nil || len(secret.Data["value"]) > 0 {
			return err
		}
		return kube.Waiting("the cluster has no kubeconfig yet (%s)", ref)
	}); err != nil {
		return "", err
	}
	data, err := reachable(ctx, secret.Data["value"], command.Engine(p.Cluster.BuildEngine), cluster.Name)
	if err != nil {
		return "", errors.Errorf("%s does not hold a kubeconfig", ref)
	}
	path := workdir.Dir(p.Dir).Join("kubeconfig", cluster.Namespace+"_"+cluster.Name)
	return path, files.Write(path, data, files.Private)
}

// awaitAPIServer waits until a workload cluster's API server answers, and returns the path of its kubeconfig. That is
// written long before the first machine is up, and is fetched again each time, since it may yet change.
func awaitAPIServer(ctx context.Context, client *kube.Client, p *plan.Plan, cluster manifest.Ref) (path string, _ error) {
	err := client.Retry(ctx, func() (err error) {
		path, err = FetchKubeconfig(ctx, client, p, cluster)
		if err != nil {
			return err
		}
		if err := kube.AskReady(ctx, path); err != nil {
			return kube.Waiting("the API server of %s is not ready: %v", cluster.Name, err)
		}
		return nil
	})
	return path, err
}

// reachable sends a cluster that runs in containers here through the port that its load balancer publishes.
// The container's own address cannot be reached from a Mac.
func reachable(ctx context.Context, kubeconfig []byte, containers command.Engine, clusterName string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		server, err := url.Parse(cluster.Server)
		if err != nil || !net.ParseIP(server.Hostname()).IsPrivate() {
			continue
		}
		if port := containers.PublishedPort(ctx, clusterName+"-lb", server.Port()); port != "" {
			// The certificate is still checked, against the address that it was made for.
			cluster.TLSServerName = cmp.Or(cluster.TLSServerName, server.Hostname())
			cluster.Server = "https://127.0.0.1:" + port
		}
	}
	return clientcmd.Write(*config)
}
