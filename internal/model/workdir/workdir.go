// Package workdir knows the layout of .tiltbuild, and writes files there safely.
package workdir

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"
)

// Name is the folder that holds all output.
const Name = ".tiltbuild"

// Dir is a working directory: the parent of .tiltbuild.
type Dir string

// Join returns a path inside .tiltbuild.
func (d Dir) Join(parts ...string) string {
	return filepath.Join(append([]string{string(d), Name}, parts...)...)
}

// Plan returns the path of plan.json.
func (d Dir) Plan() string { return d.Join("plan.json") }

// YAML returns the path of a file of manifests, such as NAME.provider.yaml.
func (d Dir) YAML(name, kind string) string { return d.Join("yaml", name+"."+kind+".yaml") }

// ImageContext returns the folder that a provider's image is built from. It holds only what goes into the image.
func (d Dir) ImageContext(name string) string { return d.Join("bin", name) }

// State returns a path among a provider's other files.
func (d Dir) State(name string, parts ...string) string {
	return d.Join(append([]string{"state", name}, parts...)...)
}

// Dockerfile returns the path of a provider's Dockerfile.
func (d Dir) Dockerfile(name string) string { return d.State(name, "Dockerfile") }

// Binary returns the path of a provider's binary, for the host or for its image.
func (d Dir) Binary(name string, host bool) string {
	if host {
		return d.State(name, "manager")
	}
	return filepath.Join(d.ImageContext(name), "manager")
}

// ReadyFile returns the file that holds the supervisor's process ID while a controller on the host is ready.
func (d Dir) ReadyFile(name string) string { return d.State(name, "ready") }

// HostFlags returns the file that lists the flags of a provider's binary for the host. It changes only when they do.
func (d Dir) HostFlags(name string) string { return d.State(name, "flags.json") }

// HostArguments returns the file that holds the arguments of a controller's last start on the host, with secrets masked.
func (d Dir) HostArguments(name string) string { return d.State(name, "arguments.json") }

// Create makes .tiltbuild, which ignores itself in git.
func (d Dir) Create() error {
	return Write(d.Join(".gitignore"), []byte("*\n"), Public)
}

// Lock waits until no other process holds the named lock. The system frees it if the holder is killed.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := os.MkdirAll(d.Join("locks"), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(d.Join("locks", name))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, errors.Wrapf(err, "locking %s", lock.Path())
	}
	return func() { _ = lock.Unlock() }, nil
}

// IsLocked reports whether a process holds the named lock.
func (d Dir) IsLocked(name string) bool {
	lock := flock.New(d.Join("locks", name))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}

// UserCache returns a path in the cache of downloads and tools that all working directories share.
func UserCache(parts ...string) string {
	root := os.Getenv("TILT_PREPARE_CACHE")
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			base = Name
		}
		root = filepath.Join(base, "tilt-prepare")
	}
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return filepath.Join(append([]string{root}, parts...)...)
}
