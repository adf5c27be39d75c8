package template

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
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
	config, err := clientcmd.Load(secret.Data["value"])
	if err != nil {
		return "", errors.Errorf("%s does not hold a kubeconfig", ref)
	}
	for _, server := range config.Clusters {
		if err := makeReachable(ctx, client, p, cluster.Name, server); err != nil {
			return "", err
		}
	}
	data, err := clientcmd.Write(*config)
	if err != nil {
		return "", err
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

// makeReachable sends a cluster that runs in containers or in a pod here through a port on loopback: the one that its
// load balancer publishes, or one that Tilt forwards. A container's own address cannot be reached from a Mac, and a
// pod's from nowhere.
func makeReachable(ctx context.Context, client *kube.Client, p *plan.Plan, name string, cluster *clientcmdapi.Cluster) error {
	server, err := url.Parse(cluster.Server)
	if err != nil || !net.ParseIP(server.Hostname()).IsPrivate() {
		return nil // Whoever uses the kubeconfig reports an address that is no URL.
	}

	port := command.Engine(p.Cluster.BuildEngine).PublishedPort(ctx, name+"-lb", server.Port())
	if port == "" {
		pod, isInPod := podAt(ctx, client, server.Hostname())
		if !isInPod {
			return nil
		}
		port = cmp.Or(server.Port(), "443")
		if err := forward(ctx, client, p, pod, port); err != nil {
			return errors.Wrapf(err, "forwarding the API server of %s from its pod", name)
		}
	}

	// The certificate is still checked, against the address that it was made for.
	cluster.TLSServerName = cmp.Or(cluster.TLSServerName, server.Hostname())
	cluster.Server = server.Scheme + "://127.0.0.1:" + port
	return nil
}

// podAt returns the pod of the management cluster that has an address of its own.
func podAt(ctx context.Context, client *kube.Client, address string) (found manifest.Ref, isFound bool) {
	running := kube.Selection{Resource: corev1.SchemeGroupVersion.WithResource("pods"), Fields: "status.phase=Running,status.podIP=" + address}
	// A user who may not list pods could not forward a port either.
	_ = kube.Each(ctx, client, running, func(pod corev1.Pod) {
		if !pod.Spec.HostNetwork {
			found, isFound = manifest.CoreRef("Pod", pod.Namespace, pod.Name), true
		}
	})
	return found, isFound
}

// forward makes a pod's port the same port on loopback. The in-memory backend tells its clusters apart by that number.
func forward(ctx context.Context, client *kube.Client, p *plan.Plan, pod manifest.Ref, port string) error {
	record, isRunning := loop.Of(workdir.Dir(p.Dir)).Running()
	if !isRunning || record.Context != client.Name {
		const format = "Warning: no loop runs on this cluster, so the kubeconfig works only while you run `%s`.\n"
		fmt.Fprintf(client.Log, format, client.Kubectl("port-forward", pod.Name, port, "--namespace", pod.Namespace))
		return nil
	}

	number, err := strconv.Atoi(port)
	if err != nil {
		return err
	}
	return client.Retry(ctx, func() error {
		if err := live.ForwardPort(ctx, record.Tilt, pod, number); err != nil {
			return err
		}
		if !loop.IsPortTaken("tcp", "127.0.0.1", number) {
			return kube.Waiting("Tilt does not forward port %d of %s yet", number, pod)
		}
		return nil
	})
}
