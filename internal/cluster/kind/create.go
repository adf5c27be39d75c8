package kind

import (
	"cmp"
	"context"
	stderrors "errors"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/shirou/gopsutil/v4/process"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// unfinishedFile lists the IDs of the nodes of a creation, until that has ended.
func (c *Cluster) unfinishedFile() string { return c.stateFile("unfinished") }

// create creates the cluster. If that fails or the context ends, it removes what there is of it.
func (c *Cluster) create(ctx context.Context, config *v1alpha4.Cluster) error {
	if err := c.keepRegistryFromProxy(); err != nil {
		return err
	}

	// kind takes no context: https://github.com/kubernetes-sigs/kind/blob/v0.33.0/pkg/cluster/provider.go#L185
	created := make(chan error, 1)
	go func() {
		created <- c.kind.Create(c.name(), cluster.CreateWithV1Alpha4Config(config),
			cluster.CreateWithWaitForReady(5*time.Minute), cluster.CreateWithRetain(true))
	}()

	var noted []string
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			if len(noted) == 0 {
				noted, _ = c.listNodes(ctx, "{{.ID}}", "-a") // The next round asks again.
				// Without the file, only a cluster that kubeadm has not begun is known to be half made.
				_ = files.Write(c.unfinishedFile(), []byte(strings.Join(noted, "\n")), files.Private)
			}
		case <-ctx.Done():
			c.endEngineCommands()
			return stderrors.Join(ctx.Err(), c.delete())
		case err := <-created:
			if err != nil {
				return c.cleanUpAfter(ctx, err)
			}
			return os.RemoveAll(c.unfinishedFile())
		}
	}
}

// keepRegistryFromProxy adds the local registry to NO_PROXY, which kind gives the nodes along with the user's proxy. The
// settings may get a registry later, and a node's variables cannot change.
func (c *Cluster) keepRegistryFromProxy() error {
	getenv := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	if getenv("HTTP_PROXY") == "" && getenv("HTTPS_PROXY") == "" {
		return nil
	}
	return os.Setenv("NO_PROXY", strings.TrimPrefix(getenv("NO_PROXY")+","+c.registryName(), ","))
}

// endEngineCommands ends the commands that kind has started, such as the pull of the node's image.
func (c *Cluster) endEngineCommands() {
	children, _ := (&process.Process{Pid: int32(os.Getpid())}).Children() // Having none is an error.
	for _, child := range children {
		if name, _ := child.Name(); name == string(c.engine) {
			_ = child.Terminate() // It may have ended.
		}
	}
}

// cleanUpAfter saves the logs of a creation that has failed, removes its nodes, and returns the error with both.
func (c *Cluster) cleanUpAfter(ctx context.Context, cause error) error {
	// These nodes are those of somebody who was quicker.
	if strings.Contains(cause.Error(), "node(s) already exist") {
		return cause
	}
	if ctx.Err() != nil {
		return stderrors.Join(ctx.Err(), c.delete())
	}

	failure := withOutput(cause)
	if nodes, _ := c.listNodes(ctx, "{{.Names}}", "-a"); len(nodes) == 0 {
		return failure
	}
	if dir, err := c.saveLogs(); err != nil {
		failure = errors.Errorf("%v\nThe nodes' logs could not be saved: %v", failure, err)
	} else {
		failure = errors.Errorf("%v\nThe nodes' logs are in %s", failure, dir)
	}
	return stderrors.Join(failure, c.delete())
}

// saveLogs replaces the logs of the last failure. The folder is private, since they hold the nodes' variables.
func (c *Cluster) saveLogs() (dir string, err error) {
	dir = c.stateFile("logs")
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	_ = c.kind.CollectLogs(c.name(), dir) // A node that has failed always lacks some.
	return dir, nil
}

// shownLines is how many of a program's last lines an error has.
const shownLines = 20

// noise matches what kubeadm prints only because kind makes it verbose: its debug lines, and the frames of a stack.
var noise = regexp.MustCompile(`(?m)^I\d{4} .*\n|^.*\n\t\S+\.(go|s):\d+.*\n`)

// withOutput adds to an error of kind's the last lines of the program that has failed, which its text leaves out.
func withOutput(err error) error {
	failed := kindexec.RunErrorForError(err)
	if failed == nil {
		return err
	}
	words := strings.TrimSpace(noise.ReplaceAllString(string(failed.Output)+"\n", ""))
	if words == "" {
		return err
	}
	lines := strings.Split(redact.URLs(words), "\n")
	return errors.Errorf("%v\nIts last lines were:\n  %s", err, strings.Join(lines[max(0, len(lines)-shownLines):], "\n  "))
}
