package harness

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// serveModuleProxy passes requests from a Unix socket on to the user's first Go module proxy. A socket is a file, so a
// test that has no network can still download modules, and nothing else.
func serveModuleProxy() (socket string, stop func(), err error) {
	proxies, err := command.New("go", "env", "GOPROXY").Output(context.Background())
	if err != nil {
		return "", nil, err
	}
	upstream, _, _ := strings.Cut(strings.ReplaceAll(proxies, "|", ","), ",")

	dir, err := os.MkdirTemp("", "module-proxy")
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return "", nil, err
	}

	// The client follows redirects here, where there is a network.
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response, err := http.Get(strings.TrimSuffix(upstream, "/") + r.URL.EscapedPath())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body) // The go command checks what it gets.
	}))
	server.Listener.Close()
	server.Listener = listener
	server.Start()

	return socket, func() {
		server.Close()
		os.RemoveAll(dir)
	}, nil
}

// useModuleProxy makes the go commands of this process download through the socket of serveModuleProxy.
func useModuleProxy(socket string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "socket"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	if err := os.Setenv("GOPROXY", httptest.NewServer(proxy).URL); err != nil {
		log.Fatal(err)
	}
}
