// Command node stands in for a Kubernetes node and its registry, where no kubelet or container runtime may run.
// It schedules every pod to itself, pulls its image, and runs its one container as a chroot in new namespaces.
// It needs root, and a network and a mount namespace that it may change. It touches no cgroup and no firewall rule.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"github.com/google/go-containerregistry/pkg/registry"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

const nodeName = "test-node"

type node struct {
	client  *corev1client.CoreV1Client
	network *network
	dir     string
	// pods maps the NAMESPACE/NAME of each pod that has not ended to its *pod.
	pods sync.Map
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == enterVerb {
		log.Fatal(enter(os.Args[2]))
	}
	kubeconfig := flag.String("kubeconfig", "", "the cluster to join")
	dir := flag.String("dir", "", "a folder for the pods' files")
	address := flag.String("address", "", "the node's address: the first of a /24, and in the API server's certificate")
	registryAddress := flag.String("registry", "127.0.0.1:5000", "where the registry listens")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if err := run(ctx, *kubeconfig, *dir, netip.MustParseAddr(*address), *registryAddress); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kubeconfig, dir string, address netip.Addr, registryAddress string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	server, err := url.Parse(config.Host)
	if err != nil {
		return err
	}
	n := &node{client: corev1client.NewForConfigOrDie(config), dir: dir}
	if n.network, err = newNetwork(address, server.Host); err != nil {
		return err
	}
	images, err := net.Listen("tcp", registryAddress)
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(images, registry.New(registry.Logger(log.New(io.Discard, "", 0))))) }()
	port, err := n.serveKubeletAPI()
	if err != nil {
		return err
	}
	if err := n.register(ctx, port); err != nil {
		return err
	}
	fmt.Println("The node is ready.")
	n.watchPods(ctx)
	return nil
}

func (n *node) register(ctx context.Context, port int) error {
	_, err := n.client.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.network.gateway.String()}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
			NodeInfo:        corev1.NodeSystemInfo{OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH},
		},
	}, metav1.CreateOptions{})
	return err
}

// watchPods runs each pod from its creation to its deletion, until the context ends.
func (n *node) watchPods(ctx context.Context) {
	stops := map[string]context.CancelFunc{}
	stop := func(object any) {
		key, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
		stops[key]()
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.client.RESTClient(), "pods", "", fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) {
				p := &pod{Pod: object.(*corev1.Pod).DeepCopy(), node: n}
				key := p.Namespace + "/" + p.Name
				podCtx, cancel := context.WithCancel(context.Background())
				stops[key] = cancel
				n.pods.Store(key, p)
				go func() {
					defer n.pods.CompareAndDelete(key, p)
					p.run(podCtx)
				}()
			},
			UpdateFunc: func(_, object any) {
				if object.(*corev1.Pod).DeletionTimestamp != nil {
					stop(object)
				}
			},
			DeleteFunc: stop,
		},
	})
	informer.RunWithContext(ctx)
}
