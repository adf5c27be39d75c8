//go:build pod

package pod

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// nodes counts the nodes, each of which has a subnet and a registry port of its own.
var nodes atomic.Int32

// podmanFiles make podman work with no cgroup, network or overlay of its own.
const podmanFiles = `
-- containers.conf --
[containers]
cgroups = "disabled"
netns = "host"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "DIR/tmp"
[network]
network_config_dir = "DIR/networks"
-- storage.conf --
[storage]
driver = "vfs"
graphroot = "DIR/store"
runroot = "DIR/run"
-- registries.conf --
[[registry]]
location = "REGISTRY"
insecure = true
`

// importBase makes busybox the default base image.
const importBase = `cd "$0"; mkdir -p base/bin base/tmp; chmod 1777 base/tmp; cp "$(command -v busybox)" base/bin
for program in sh tar sleep rm touch id; do ln -s busybox base/bin/$program; done
tar -C base -cf - . | podman import --change ENV=PATH=/bin - docker.io/library/alpine:3`

// startNode gives a project a cluster with one node, a registry and an engine, and adds them to its settings.
func startNode(p *harness.Project, engine string) {
	t := p.T
	t.Helper()
	number := nodes.Add(1)
	address, port := fmt.Sprintf("10.200.%d.1", number), 4999+number
	registry := fmt.Sprint("localhost:", port)
	cluster := p.StartCluster(func(cluster *embedded.Cluster) {
		cluster.APIServerFlags = []string{"--kubelet-preferred-address-types=InternalIP"}
		cluster.ControllerManagerFlags = []string{"--controllers=endpoint,endpointslice,root-ca-cert-publisher"}
		cluster.Hosts = []string{address}
	})
	p.Start(nodeProgram, "--kubeconfig="+cluster.Kubeconfig, "--dir="+t.TempDir(), "--address="+address,
		fmt.Sprint("--registry=127.0.0.1:", port)).Await("The node is ready")

	dir := t.TempDir()
	fixture.Extract(t, dir, strings.NewReplacer("DIR", dir, "REGISTRY", registry).Replace(podmanFiles))
	p.Env = append(p.Env, toolCache, "BUILDAH_ISOLATION=chroot", "DOCKER_BUILDKIT=0",
		"CONTAINERS_CONF="+dir+"/containers.conf", "CONTAINERS_STORAGE_CONF="+dir+"/storage.conf",
		"CONTAINERS_REGISTRIES_CONF="+dir+"/registries.conf")
	p.Run("sh", "-ec", importBase, dir)
	if engine == "docker" {
		serveDockerAPI(p, filepath.Join("/run", fmt.Sprint("podman", number, ".sock")))
	}

	settings := fixture.Read(t, p.Path("tilt-settings.yaml")) + harness.AllowLoopback + "deploy_cert_manager: false\n"
	if !strings.Contains(settings, "default_registry") {
		settings += "default_registry: " + registry + "\n"
	}
	p.Write("tilt-settings.yaml", settings+"build_engine: "+engine+"\n")
}

// serveDockerAPI makes podman the engine of Tilt's docker_build. A proxy drops Tilt's labels, which podman adds in a
// random order, so that equal content gives an equal tag, as with Docker. It also remembers podman's version, which on
// a busy machine takes podman longer to tell than Tilt waits.
func serveDockerAPI(p *harness.Project, socket string) {
	p.Start("podman", "system", "service", "--time=0", "unix://"+socket)
	podman := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			url := request.Out.URL
			url.Scheme, url.Host = "http", "podman"
			if strings.HasSuffix(url.Path, "/build") {
				query := url.Query()
				query.Del("labels")
				url.RawQuery = query.Encode()
			}
		},
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", socket)
		}},
		ErrorLog: log.New(io.Discard, "", 0),
	}
	var version *httptest.ResponseRecorder
	fixture.Eventually(p.T, "podman answers", func() bool {
		version = httptest.NewRecorder()
		podman.ServeHTTP(version, httptest.NewRequest(http.MethodGet, "/version", nil))
		return version.Code == http.StatusOK
	})
	routes := http.NewServeMux()
	routes.Handle("/", podman)
	routes.HandleFunc("/{api}/version", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(version.Body.Bytes())
	})
	proxy := httptest.NewServer(routes)
	p.T.Cleanup(proxy.Close)
	p.Env = append(p.Env, "DOCKER_HOST=tcp://"+proxy.Listener.Addr().String())
}

// tiny returns a provider whose controller compiles in a second.
func tiny(name string) string {
	source, err := os.ReadFile(filepath.Join(harness.Checkout(), "test", "e2e", "testdata", "tiny", "main.go"))
	if err != nil {
		panic(err)
	}
	return fixture.Provider(name) +
		fmt.Sprintf("-- %s/go.mod --\nmodule tiny\n\ngo 1.22\n-- %[1]s/main.go --\n%s", name, source)
}

// tinyProject returns a project on a node, with the provider other-a.
func tinyProject(t *testing.T, engine string, archives ...string) *harness.Project {
	t.Parallel()
	p := harness.New(t, append([]string{tiny("other-a"), fixture.Settings("", "other-a")}, archives...)...)
	startNode(p, engine)
	return p
}
