package harness

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Proxy puts a server between the project and its cluster. A request goes through unless intercept answers it.
func (p *Project) Proxy(cluster *Cluster, intercept func(http.ResponseWriter, *http.Request) bool) {
	p.T.Helper()
	target, err := url.Parse(cluster.Server)
	fixture.Check(p.T, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	p.T.Cleanup(server.Close)

	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
	fixture.Check(p.T, err)
	through := config.Clusters[embedded.Context]
	through.Server, through.CertificateAuthorityData, through.InsecureSkipTLSVerify = server.URL, nil, true
	fixture.Check(p.T, clientcmd.WriteToFile(*config, p.Path("proxy.kubeconfig")))
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("proxy.kubeconfig"))
}
