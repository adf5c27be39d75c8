package exercise

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// mistake is one way in which the controller is wrong.
type mistake string

const (
	noRequeue       mistake = "it does not come back after it has added the finalizer"
	lateFinalizer   mistake = "it stores the finalizer only along with the new machine"
	ignoresPause    mistake = "it ignores the pause"
	idOnlyInStatus  mistake = "it knows a machine only by the ID in the status"
	keepsFinalizer  mistake = "it never removes the finalizer"
	forgetsMachines mistake = "it deletes no machine"
	dropsError      mistake = "it does not come back after a write has failed"
	doesNothing     mistake = "it watches another namespace"
)

var account = kube.AccountUser("infrastructure-a-system", "default")

// controller keeps a file in the cloud for each Server.
type controller struct {
	world   *world
	mu      sync.Mutex
	mistake mistake
	// seen has the resource versions that start no reconcile.
	seen map[types.UID]string
	// made counts the machines.
	made int
	// log, if it is set, gets the error of each refused write.
	log io.Writer
}

func (c *controller) reconcileAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var servers struct{ Items []*manifest.Object }
	c.world.send(http.MethodGet, "/apis/"+serverGroup+"/v1/servers", nil, &servers)
	for _, old := range servers.Items {
		if c.mistake == doesNothing || c.seen[old.GetUID()] == old.GetResourceVersion() {
			continue
		}
		server := old.Copy()
		c.reconcile(server)
		if reflect.DeepEqual(old.Object, server.Object) {
			continue
		}
		if !c.world.askGate("UPDATE", account, old, server) {
			c.takeRefusal(old)
			continue
		}
		path := fmt.Sprintf("/apis/%s/v1/namespaces/%s/servers/%s", serverGroup, server.GetNamespace(), server.GetName())
		if c.world.send(http.MethodPut, path, server, server) && c.mistake == noRequeue {
			c.seen[server.GetUID()] = server.GetResourceVersion()
		}
	}
}

// takeRefusal decides what follows a refused write. A controller that logs it backs off for ever.
func (c *controller) takeRefusal(server *manifest.Object) {
	if c.log != nil {
		fmt.Fprintf(c.log, `{"level": "error", "msg": "Reconciler error", "controllerKind": "Server", "namespace": %q, "name": %q}`+"\n",
			server.GetNamespace(), server.GetName())
	}
	if c.log != nil || c.mistake == dropsError {
		c.seen[server.GetUID()] = server.GetResourceVersion()
	}
}

func (c *controller) reconcile(server *manifest.Object) {
	cluster := &manifest.Object{}
	path := fmt.Sprintf("/apis/%s/v1beta2/namespaces/%s/clusters/%s", manifest.ClusterGroup, server.GetNamespace(), server.GetName())
	hasCluster := c.world.send(http.MethodGet, path, nil, cluster)
	if hasCluster && isPausedCluster(cluster) && c.mistake != ignoresPause {
		return
	}

	tag := server.GetNamespace() + "." + server.GetName() + "."
	id := server.Text("status", "id")
	if i := slices.IndexFunc(c.world.resources(), func(name string) bool { return strings.HasPrefix(name, tag) }); i >= 0 && c.mistake != idOnlyInStatus {
		id = c.world.resources()[i]
	}

	if server.GetDeletionTimestamp() != nil {
		if id != "" && c.mistake != forgetsMachines {
			_ = os.Remove(filepath.Join(c.world.cloud, id)) // It has gone if the last write was refused.
		}
		if c.mistake != keepsFinalizer {
			server.SetFinalizers(nil)
		}
		return
	}

	if len(server.GetFinalizers()) == 0 {
		server.SetFinalizers([]string{"example.com/machine"})
		if hasCluster {
			server.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(cluster, cluster.GroupVersionKind())})
		}
		if c.mistake != lateFinalizer {
			server.Set(false, "status", "ready")
			return
		}
	}
	if id == "" {
		c.made++
		id = fmt.Sprint(tag, c.made)
		fixture.Write(c.world.t, filepath.Join(c.world.cloud, id), "")
	}
	server.Set(id, "status", "id")
	server.Set(true, "status", "ready")
}
