// Package fakeapi is a small Kubernetes API server in the test's own process. It stores objects and validates
// little; what depends on field ownership, a real webhook or a controller is tested on the real one, in test/e2e.
package fakeapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Context is the name of the server's kube context, and Allow is the line of the settings that permits it.
const (
	Context = "fake"
	Allow   = "allowed_contexts: [" + Context + "]\n"
)

// Server is a running API server. Its methods name an object as messages do: "Secret NAMESPACE/NAME".
type Server struct {
	URL string
	// Kubeconfig is the path of a kubeconfig for the server.
	Kubeconfig string
	// Log holds what the server's clients have said.
	Log Log

	t         testing.TB
	mu        sync.Mutex
	objects   map[string]*manifest.Object
	version   int
	writes    []string
	intercept func(http.ResponseWriter, *http.Request) bool
	admit     Webhook
}

// Start starts a server that has only the namespaces default and kube-system. It ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	s.Reset()
	listening := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	fixture.Write(t, s.Kubeconfig, Kubeconfig(Context, s.URL))
	return s
}

// Kubeconfig returns a kubeconfig whose one context and cluster have the same name.
func Kubeconfig(name, server string) string {
	return fmt.Sprintf(`current-context: %[1]s
contexts: [{name: %[1]s, context: {cluster: %[1]s}}]
clusters: [{name: %[1]s, cluster: {server: %q}}]
`, name, server)
}

// Reset makes the server a new cluster at the same address.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects = map[string]*manifest.Object{}
	for _, name := range []string{"default", "kube-system"} {
		s.store(manifest.CoreRef("Namespace", "", name).Empty(), nil)
	}
}

// Client returns a new client, which writes to the server's Log.
func (s *Server) Client() *kube.Client {
	s.t.Helper()
	client, err := kube.ConnectTo(s.Kubeconfig, Context, &s.Log)
	fixture.Check(s.t, err)
	return client
}

// Intercept shows each request to a function first, which returns true if it has answered. nil ends that.
func (s *Server) Intercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Webhook accepts or denies a write. live is nil for a new object, and get returns any other object, or nil.
type Webhook func(o, live *manifest.Object, get func(name string) *manifest.Object) error

// Admit puts each write and each dry run of an apply before a webhook. nil ends that.
func (s *Server) Admit(webhook Webhook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admit = webhook
}

// Objects parses YAML.
func Objects(t testing.TB, yaml string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("", []byte(yaml))
	fixture.Check(t, err)
	return objects
}

// Create stores objects as a user would make them, in place of any of the same names. Each gets a UID and a time of
// creation unless it has them.
func (s *Server) Create(yaml string) {
	s.t.Helper()
	objects := Objects(s.t, yaml)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range objects {
		s.store(o, nil)
	}
}

// Edit changes an object, which must exist.
func (s *Server) Edit(name string, change func(*manifest.Object)) {
	s.t.Helper()
	edited := s.Get(name)
	change(edited)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(edited, s.objects[name])
}

// Remove deletes an object at once, whatever its finalizers.
func (s *Server) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, name)
}

// Get returns a copy of an object, which must exist.
func (s *Server) Get(name string) *manifest.Object {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[name] == nil {
		s.t.Fatalf("%s does not exist", name)
	}
	return s.objects[name].Copy()
}

// Has reports whether an object exists.
func (s *Server) Has(name string) bool { return slices.Contains(s.Names(""), name) }

// Names returns, in order, the names of the objects that start with a prefix.
func (s *Server) Names(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.Sorted(maps.Keys(s.objects))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// Writes returns the objects that clients have sent with a verb since the last call, in order: "apply", "dry-run",
// "create", "merge", "replace" or "delete". It leaves out the tool's own namespace and what is in it.
func (s *Server) Writes(verb string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	s.writes = slices.DeleteFunc(s.writes, func(write string) bool {
		name, matches := strings.CutPrefix(write, verb+" ")
		if matches && name != "Namespace tilt-prepare" && !strings.Contains(name, " tilt-prepare/") {
			names = append(names, name)
		}
		return matches
	})
	return names
}

// Log collects output from several goroutines.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Patience returns a context that ends a test which would otherwise wait for ever.
func Patience(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// GiveUpAt returns a context that ends at the fifth read of a path with that suffix. It stands for a timeout that
// runs out while a client polls that path.
func (s *Server) GiveUpAt(suffix string) context.Context {
	ctx, cancel := context.WithCancel(Patience(s.t))
	s.t.Cleanup(cancel)
	reads := 0
	s.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, suffix) {
			if reads++; reads == 5 {
				cancel()
			}
		}
		return false
	})
	return ctx
}
