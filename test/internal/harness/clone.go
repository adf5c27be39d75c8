package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const (
	// CAPIVersion is the release of Cluster API for the tests that need its test module, which has the in-memory backend and
	// the e2e framework. That module raises a dependency of client-go, so without it this release is compiled a second time.
	CAPIVersion = "v1.13.4"
	// NewestCAPIVersion is the release for all other tests, and that of NewInfrastructureClone.
	NewestCAPIVersion = "v1.14.2"
)

// NewClone returns a provider's repo as `git clone` leaves it: the two examples, with a go.mod that requires Cluster
// API, no settings and no Tiltfile. Its programs come from the user's cache.
func NewClone(t testing.TB) *Project {
	t.Helper()
	return NewCloneOn(t, CAPIVersion)
}

// NewCloneOn is NewClone for a release of Cluster API.
func NewCloneOn(t testing.TB, capiVersion string) *Project {
	t.Helper()
	p := New(t)
	p.Dir = p.Path("clone")
	fixture.Check(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(Checkout(), "examples"))))
	p.Write("tilt-provider.yaml", `- {name: ipam-example, config: {context: ipam-example, image: ipam-example}}
- {name: other-greeter, config: {context: other-greeter, image: other-greeter}}
`)
	p.Run("go", "get", "sigs.k8s.io/cluster-api@"+capiVersion)
	return p.committed()
}

// NewInfrastructureClone returns a clone of the example of an infrastructure provider.
func NewInfrastructureClone(t testing.TB) *Project {
	t.Helper()
	p := New(t)
	p.Dir = p.Path("clone")
	fixture.Check(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(Checkout(), "examples", "infrastructure-folder"))))
	return p.committed()
}

func (p *Project) committed() *Project {
	p.Run("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a")
	return p.WithOwnCluster()
}

// WithOwnCluster readies a project for `up` on its embedded cluster. The programs come from the user's cache, and
// whatever still runs is stopped when the test ends.
func (p *Project) WithOwnCluster() *Project {
	t := p.T
	cache := t.TempDir()
	fixture.Check(t, os.MkdirAll(workdir.UserCache("tools"), 0o755))
	fixture.Check(t, os.Symlink(workdir.UserCache("tools"), filepath.Join(cache, "tools")))
	p.Env = append(p.Env, "TILT_PREPARE_CACHE="+cache)

	t.Cleanup(func() {
		_, _ = p.Try("tilt-prepare", "stop")
		_, _ = p.Try("tilt-prepare", "cluster", "stop")
	})
	return p
}

// PrefetchClusterAPI builds Kubernetes into the user's cache, and fills Go's caches for a clone with these providers and
// the core.
func PrefetchClusterAPI(t testing.TB, providers ...string) {
	t.Helper()
	_, err := embedded.Build(t.Context(), t.Output())
	fixture.Check(t, err)
	p := NewClone(t)
	p.Run("go", "list", "-deps", "./...")
	p.Write("tilt-settings.yaml", "management_cluster: embedded\nenable_providers: "+strings.Join(providers, ", "))
	p.Run("tilt-prepare", "download")
	for _, name := range append(providers, "core") {
		t.Log(p.Run("tilt-prepare", "build", name))
	}
}
