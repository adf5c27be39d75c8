package embedded

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Context is the name of the cluster's context in its own kubeconfig.
const Context = plan.EmbeddedContext

const startTimeout = 2 * time.Minute

// Cluster is the embedded cluster whose files are in a folder, whether or not it exists.
type Cluster struct {
	// Dir holds the data, the credentials and the logs. Only the user can enter it.
	Dir string
	// Project is the working directory that the cluster belongs to.
	Project string
	Log     io.Writer

	// APIServerFlags and ControllerManagerFlags are added to the programs' own, and Hosts to the serving
	// certificate. They are for tests that give the cluster a node.
	APIServerFlags, ControllerManagerFlags, Hosts []string
}

// Of returns a working directory's cluster.
func Of(dir workdir.Dir, log io.Writer) *Cluster {
	return &Cluster{Dir: loop.Of(dir).ClusterDir(), Project: string(dir), Log: log}
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// Kubeconfig returns the path of the cluster's kubeconfig.
func (c *Cluster) Kubeconfig() string { return c.path("kubeconfig") }

// keepFile exists while the cluster is to outlast `tilt-prepare up`.
func (c *Cluster) keepFile() string { return c.path("keep-running") }

// Exists reports whether the cluster has been created.
func (c *Cluster) Exists() bool {
	_, err := os.Stat(c.path(stateFile))
	return err == nil
}

// Running reports whether all of its programs run.
func (c *Cluster) Running() bool {
	return !slices.ContainsFunc(programNames, func(name string) bool { return !c.process(name).running() })
}

// isServing reports whether the programs that serve the API run.
func (c *Cluster) isServing() bool {
	return c.process(etcd).running() && c.process(apiServer).running()
}

// Connect returns a client, if the cluster serves its API.
func (c *Cluster) Connect() (*kube.Client, error) {
	if !c.isServing() {
		return nil, &finding.Finding{
			Message: "the embedded cluster is not running",
			Cure:    "start it and its controllers with `tilt-prepare up`, or run this under `tilt-prepare exec --`",
		}
	}
	if c.process(controllerManager).hasCrashed() {
		fmt.Fprintf(c.Log, "Warning: %s has ended, so deletions do not finish. A running loop starts it again, and so does "+
			"`tilt-prepare cluster up --cluster embedded`.\n", controllerManager)
	}
	client, err := kube.ConnectTo(c.Kubeconfig(), Context, c.Log)
	if err != nil {
		return nil, err
	}
	client.OwnKubeconfig = c.Kubeconfig()
	return client, nil
}

func (c *Cluster) lockFile() string { return c.Dir + ".lock" }

// locked runs work while no other process starts, stops or deletes the cluster.
func (c *Cluster) locked(ctx context.Context, work func() error) error {
	unlock, err := files.Lock(ctx, c.lockFile(), "another command that starts or stops the cluster")
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// Up starts the cluster, creating it if it is missing, and leaves it running until Stop.
func (c *Cluster) Up(ctx context.Context) error {
	return c.locked(ctx, func() error {
		if err := c.start(ctx); err != nil {
			return err
		}
		return files.Write(c.keepFile(), nil, files.Private)
	})
}

// Borrow starts the cluster for one run of Tilt.
func (c *Cluster) Borrow(ctx context.Context) error {
	return c.locked(ctx, func() error { return c.start(ctx) })
}

// Return stops a cluster that was borrowed, unless Up has asked for it to stay.
func (c *Cluster) Return(ctx context.Context) error {
	if _, err := os.Stat(c.keepFile()); err == nil || !c.Exists() {
		return nil
	}
	return c.Stop(ctx)
}

// Stop ends the cluster's programs, and keeps its data.
func (c *Cluster) Stop(ctx context.Context) error {
	return c.locked(ctx, c.stop)
}

func (c *Cluster) stop() error {
	_ = os.Remove(c.keepFile()) // There may be none.
	return c.stopPrograms(programNames)
}

func (c *Cluster) stopPrograms(names []string) error {
	for _, name := range slices.Backward(names) {
		if err := c.process(name).stop(); err != nil {
			return err
		}
	}
	return nil
}

// Down deletes the cluster with all its data. Unless forced, it first makes sure that it manages no Cluster, and
// starts it for that if it must.
func (c *Cluster) Down(ctx context.Context, force bool) error {
	return c.locked(ctx, func() error {
		if !c.Exists() {
			fmt.Fprintln(c.Log, "This folder has no embedded cluster.")
			return nil
		}
		if !force {
			if err := c.checkNoClusters(ctx); err != nil {
				return err
			}
		}
		if err := c.stop(); err != nil {
			return err
		}
		fmt.Fprintf(c.Log, "Deleting the embedded cluster in %s.\n", c.Dir)
		return os.RemoveAll(c.Dir)
	})
}

func (c *Cluster) checkNoClusters(ctx context.Context) error {
	if !c.isServing() {
		defer func() { _ = c.stop() }() // Deleting stops it again, and reports that.
	}
	return cluster.CheckNoClusters(ctx, "the embedded cluster", func() (*kube.Client, error) {
		if err := c.start(ctx); err != nil {
			return nil, err
		}
		return c.Connect()
	})
}

// start makes sure that all three programs run and the API answers. After a failure none runs, unless the API was being
// served before.
func (c *Cluster) start(ctx context.Context) error {
	if c.Running() {
		return c.waitFor(ctx, apiServerIsReady)
	}

	// The wish to keep it running ends with the last of its programs, as at a reboot.
	if len(c.Missing()) == 0 {
		_ = os.Remove(c.keepFile()) // There may be none.
	}

	wasServing := c.isServing()
	err := c.startMissing(ctx)
	if err != nil && !wasServing {
		_ = c.stop() // The first error says more.
	}
	return err
}
