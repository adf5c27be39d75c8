package kind

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sigs.k8s.io/kind/pkg/cluster"
	kindcmd "sigs.k8s.io/kind/pkg/cmd"

	management "github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Cluster is the management cluster of some settings.
type Cluster struct {
	settings *settings.Settings
	engine   command.Engine
	kind     *cluster.Provider
	log      io.Writer
}

// New returns the cluster that the settings name, whether or not it exists.
func New(s *settings.Settings, log io.Writer) *Cluster {
	containers := command.ChooseEngine(s.BuildEngine)
	return &Cluster{settings: s, engine: containers, kind: NodeProvider(containers, kindcmd.NewLogger()), log: log}
}

func (c *Cluster) name() string        { return c.settings.KindClusterName }
func (c *Cluster) kubeContext() string { return Context(c.name()) }

// Context returns the kube context that kind gives a cluster.
func Context(name string) string { return "kind-" + name }

// Up creates and starts what is missing of the cluster and its registry, and returns once the API server is ready.
func (c *Cluster) Up(ctx context.Context) error {
	config, err := Config(c.settings, c.log)
	if err != nil {
		return err
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	found, err := c.startExisting(ctx)
	switch {
	case found == whole && err == nil:
		fmt.Fprintf(c.log, "The cluster %s exists. kind cannot change its ports or mounts: for that, run `cluster down` first.\n", c.name())
	case found == halfMade:
		fmt.Fprintf(c.log, "The creation of the cluster %s was never finished, so it is created again.\n", c.name())
		err = c.delete()
	}

	if found == absent || found == halfMade {
		if err := stderrors.Join(c.checkBeforeCreating(ctx, config), err); err != nil {
			return err
		}
		err = c.create(ctx, config)
	}
	if err != nil || c.settings.Kind.RegistryPort == 0 {
		return err
	}
	return c.ensureRegistry(ctx)
}

// Down deletes the cluster and its registry. Unless forced, it first makes sure that the cluster manages no Cluster, for
// which it starts one that is stopped.
func (c *Cluster) Down(ctx context.Context, force bool) error {
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	nodes, err := c.listNodes(ctx, "{{.Names}}", "-a")
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		fmt.Fprintf(c.log, "There is no cluster %s.\n", c.name())
		return c.removeRegistry(ctx)
	}

	if !force {
		if err := c.checkNoClusters(ctx); err != nil {
			return err
		}
	}
	if err := c.delete(); err != nil {
		return err
	}
	return c.removeRegistry(ctx)
}

func (c *Cluster) checkNoClusters(ctx context.Context) error {
	found, startErr := c.startExisting(ctx)
	if found == halfMade {
		return nil
	}
	return management.CheckNoClusters(ctx, c.name(), func() (*kube.Client, error) {
		if startErr != nil {
			return nil, startErr
		}
		return kube.Connect(c.kubeContext(), nil, c.log)
	})
}

func (c *Cluster) delete() error {
	if err := c.kind.Delete(c.name(), ""); err != nil {
		return withOutput(err)
	}
	return os.RemoveAll(c.unfinishedFile())
}

// stateFile returns a path among the files that all working directories share for this cluster.
func (c *Cluster) stateFile(name string) string { return filepath.Join(loop.KindDir(c.name()), name) }

// lock keeps two folders from creating or deleting the cluster at once.
func (c *Cluster) lock(ctx context.Context) (unlock func(), err error) {
	return files.Lock(ctx, c.stateFile("lock"), "another command that creates, starts or deletes the cluster "+c.name())
}
