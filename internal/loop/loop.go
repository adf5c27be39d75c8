package loop

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// Loop is the loop of one working directory, whether or not it runs.
type Loop struct {
	// Dir is the working directory, by its real path.
	Dir workdir.Dir
}

// Of returns the loop of a working directory, as a plan names it.
func Of(dir workdir.Dir) Loop { return Loop{dir} }

// state returns a path in the state folder that all working directories share.
func state(parts ...string) string {
	root := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(root) {
		home, _ := os.UserHomeDir() // Without one, it is "".
		root = filepath.Join(cmp.Or(home, workdir.Name), ".local", "state")
	}
	return filepath.Join(root, "tilt-prepare", filepath.Join(parts...))
}

// nameWithColons is the working directory's name and a digest of its path.
func (l Loop) nameWithColons() string {
	return filepath.Base(string(l.Dir)) + "-" + digest.Of(l.Dir)[:8]
}

// name names the loop's folder and its cluster's. It has no colon, at which $KUBECONFIG is split.
func (l Loop) name() string { return strings.ReplaceAll(l.nameWithColons(), ":", "-") }

// path returns a path among the files that outlast a run of the loop.
func (l Loop) path(parts ...string) string { return state("loops", l.name(), filepath.Join(parts...)) }

// current returns a path among the files of the present run, which the next one starts without.
func (l Loop) current(parts ...string) string { return l.path("current", filepath.Join(parts...)) }

// ClusterDir returns the folder of the embedded cluster, which may hold the only record of cloud machines.
func (l Loop) ClusterDir() string { return state("clusters", l.name()) }

// Tiltfile returns the place of the Tiltfile that `up` writes for a repo that has none of ours.
func (l Loop) Tiltfile() string { return l.path("Tiltfile") }

// LogFile returns the log of a loop that runs in the background.
func (l Loop) LogFile() string { return l.path("up.log") }

// ControllerLog returns the log of a provider's controller on the host, which outlasts the loop.
func (l Loop) ControllerLog(provider string) string {
	return l.path("logs", provider, "controller.log")
}

// WithoutColon returns a path in the working directory in a form that can go into $KUBECONFIG.
func (l Loop) WithoutColon(path string) (string, error) {
	inside, isInside := strings.CutPrefix(path, string(l.Dir))
	if !isInside || !strings.Contains(string(l.Dir), ":") {
		return path, nil
	}
	link := l.path("folder")
	return link + inside, files.Link(string(l.Dir), link)
}

// Machine returns an ID of this machine and user. Unlike the host name, it does not change with the network. It is ""
// where the state folder cannot be written.
func Machine() string {
	// Making a link fails if there is one, so of two first callers only one decides.
	path := state("machine")
	if os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = os.Symlink(rand.Text(), path)
	}
	id, _ := os.Readlink(path)
	return id
}

// CheckRoom fails if the state folder's disk is full. Commands can then store nothing, not even that they have failed.
func (l Loop) CheckRoom() error {
	path := l.path(fmt.Sprint("room-", os.Getpid()))
	defer os.Remove(path)
	err := os.WriteFile(path, make([]byte, 4096), files.Private)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return errors.Errorf("the disk of %s is full (%v); make room, and the loop goes on", state(), errors.Unwrap(err))
	}
	return nil
}

// KindDir returns the folder of the files about a kind cluster, which any working directory may use.
func KindDir(name string) string { return state("kind", url.PathEscape(name)) }
