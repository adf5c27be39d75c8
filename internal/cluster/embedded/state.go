package embedded

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"
	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const (
	stateFile = "cluster.json"
	// stateFormat is the version of the cluster's folder as a whole.
	stateFormat = 1
)

// The API server's port is one of these: below the controllers', the in-memory backend's and the system's own.
const firstPort, portCount = 16443, 2500

// state is what is kept of a cluster beside etcd's data.
type state struct {
	Format  int    `json:"format"`
	Project string `json:"project"`
	Port    int    `json:"port"`
	// Kubernetes is the version of our own build if the cluster runs on the user cache alone, and "" if it runs on an
	// installed program. Older releases take it to mean that they must use their build.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Tools are the folders among the user cache's tools from which it last started.
	Tools []string `json:"tools,omitempty"`
	// Data has the versions that have last run on its data. Those that are not known are "".
	Data minors `json:"data,omitzero"`
}

// readState reads the state in a cluster's folder, and reports whether it was there and whole.
func readState(dir string) (stored state, isWhole bool) {
	stored.Format = stateFormat
	isWhole = files.ReadJSON(filepath.Join(dir, stateFile), &stored)

	// The first releases stored only the version of their one build.
	if stored.Kubernetes != "" && stored.Tools == nil {
		stored.Tools = []string{"kubernetes-" + stored.Kubernetes}
		stored.Data = minors{Etcd: "v3.6", Kubernetes: semver.MajorMinor(stored.Kubernetes)}
	}
	return stored, isWhole
}

// NeededTools returns the names of the folders among the user cache's tools on which this user's clusters run.
func NeededTools() []string {
	root := filepath.Dir(loop.Of("/").ClusterDir())
	clusters := files.ListOrEmpty(root)

	var needed []string
	for _, each := range clusters {
		stored, _ := readState(filepath.Join(root, each.Name()))
		needed = append(needed, stored.Tools...)
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

func (s state) server() string { return fmt.Sprint("https://127.0.0.1:", s.Port) }

// loadState returns the stored state, or that of a new cluster.
func (c *Cluster) loadState() (state, error) {
	current, isWhole := readState(c.Dir)
	if !c.Exists() {
		c.mentionOrphans()
	} else if at := (finding.Position{File: c.path(stateFile)}); !isWhole {
		return current, finding.New(at, "this file is damaged", "delete it; the cluster's objects are kept")
	} else if current.Format > stateFormat {
		message := fmt.Sprintf("the cluster has format %d, newer than this program's %d", current.Format, stateFormat)
		return current, finding.New(at, message, "upgrade tilt-prepare")
	}
	current.Project = c.Project
	return current, nil
}

// mentionOrphans names the clusters whose working directory has gone. One may be this folder's, from before a move.
func (c *Cluster) mentionOrphans() {
	for _, sibling := range files.ListOrEmpty(filepath.Dir(c.Dir)) {
		dir := filepath.Join(filepath.Dir(c.Dir), sibling.Name())
		other, _ := readState(dir)
		if other.Project == "" {
			continue
		}
		if _, err := os.Stat(other.Project); errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintf(c.Log, "Note: %s holds the cluster of %s, which has gone. To use it here, run "+
				"`tilt-prepare cluster down` and rename it to %s. Otherwise you may delete it.\n", dir, other.Project, c.Dir)
		}
	}
}

// choosePort keeps the cluster's port if it is free, and otherwise picks another.
func (c *Cluster) choosePort(ctx context.Context, current *state) error {
	old := current.Port
	if old != 0 && !loop.IsPortTaken("tcp", "127.0.0.1", old) {
		return nil
	}
	current.Port = loop.FreePort(firstPort, portCount, c.Dir, nil)
	if current.Port == 0 {
		return errors.Errorf("no port from %d to %d is free", firstPort, firstPort+portCount-1)
	}
	if old != 0 {
		fmt.Fprintf(c.Log, "Port %d is taken by %s, so the cluster moves to %d. Its kubeconfig follows.\n",
			old, loop.FindPortHolder(ctx, "", old), current.Port)
	}
	return nil
}
