package why

import (
	"crypto/rand"
	"net"
	"net/http"
	"time"
)

// Serve serves the file of a page on loopback, since a browser follows no link from Tilt's page to a file. Its address
// has a random part, which keeps out other users of the machine and other sites.
func Serve(file string) (address string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}

	path, routes := "/"+rand.Text(), http.NewServeMux()
	routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		http.ServeFile(w, r, file)
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String() + path, func() { _ = server.Close() }, nil
}
