package kind

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// existence is how much of a cluster the engine has.
type existence int

const (
	absent existence = iota
	// halfMade has nodes whose creation was interrupted, and so holds nothing of the user's.
	halfMade
	whole
)

// listNodes returns a field of each of the cluster's containers that the engine's `ps` lists with some flags.
func (c *Cluster) listNodes(ctx context.Context, format string, flags ...string) ([]string, error) {
	args := slices.Concat([]string{"ps"}, flags, []string{"--filter", "label=io.x-k8s.kind.cluster=" + c.name(), "--format", format})
	output, err := c.engine.Run(ctx, args...)
	return strings.Fields(output), errors.Wrapf(err, "%s does not answer; install or start it, or set build_engine", c.engine)
}

// stoppedAmong returns those of some nodes that do not run.
func (c *Cluster) stoppedAmong(ctx context.Context, nodes []string) ([]string, error) {
	running, err := c.listNodes(ctx, "{{.Names}}", "--filter", "status=running")
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(running, node) }), err
}

// startExisting starts the cluster's nodes that are stopped, as they are after a reboot with podman. For a whole cluster it
// then waits for the API server.
func (c *Cluster) startExisting(ctx context.Context) (existence, error) {
	nodes, err := c.listNodes(ctx, "{{.Names}}", "-a")
	if len(nodes) == 0 {
		return absent, err
	}
	stopped, err := c.stoppedAmong(ctx, nodes)
	if err != nil {
		return whole, err
	}

	if len(stopped) > 0 {
		fmt.Fprintf(c.log, "Starting %s.\n", strings.Join(stopped, " and "))
		if _, err := c.engine.Run(ctx, append([]string{"start"}, stopped...)...); err != nil {
			return whole, err
		}
	} else if c.askReady(ctx) == nil {
		return whole, os.RemoveAll(c.unfinishedFile())
	}

	if c.isHalfMade(ctx) {
		return halfMade, nil
	}
	return whole, c.awaitAPIServer(ctx, nodes)
}

// askReady fails unless the API server behind the user's context for the cluster is ready.
func (c *Cluster) askReady(ctx context.Context) error {
	client, err := kube.Connect(c.kubeContext(), nil, io.Discard)
	if err != nil {
		return err
	}
	return client.AskReady(ctx)
}

// isHalfMade reports whether the cluster is known never to have been finished: kubeadm has not got as far as its
// credentials, or these are the very nodes of a creation of ours that did not end. Writing the user's context is
// kind's last step, so a cluster that has one may have been used.
func (c *Cluster) isHalfMade(ctx context.Context) bool {
	if c.hasContext() {
		return false
	}

	unfinished := strings.Fields(string(files.ReadOrEmpty(c.unfinishedFile())))
	present, _ := c.listNodes(ctx, "{{.ID}}", "-a") // Without an answer, nothing is known.
	if slices.ContainsFunc(present, func(id string) bool { return slices.Contains(unfinished, id) }) {
		return true
	}

	nodes, _ := c.kind.ListNodes(c.name()) // Without an answer, nothing is known.
	first, err := nodeutils.BootstrapControlPlaneNode(nodes)
	if err != nil {
		return false
	}
	const script = "[ -e /etc/kubernetes/admin.conf ] || [ -e /var/lib/etcd/member ] || echo empty"
	answer, err := kindexec.Output(first.CommandContext(ctx, "sh", "-c", script))
	return err == nil && strings.TrimSpace(string(answer)) == "empty"
}

// hasContext reports whether the user's kubeconfig has a context for this very cluster, which is known by its CA.
func (c *Cluster) hasContext() bool {
	users, err := kube.Guard("", c.kubeContext(), nil)
	if err != nil {
		return false
	}
	text, _ := c.kind.KubeConfig(c.name(), false) // A node that cannot give one gives "", which has no cluster.
	own, err := clientcmd.Load([]byte(text))
	return err == nil && own.Clusters[c.kubeContext()] != nil &&
		bytes.Equal(own.Clusters[c.kubeContext()].CertificateAuthorityData, users.Cluster.CertificateAuthorityData)
}

// awaitAPIServer waits until the API server is ready, for as long as the nodes run. It gives the user's kubeconfig the
// cluster's context if that is missing, or is of an earlier cluster.
func (c *Cluster) awaitAPIServer(ctx context.Context, nodes []string) error {
	ctx, cancel := kube.WithApplyTimeout(ctx, c.settings.ApplyTimeout)
	defer cancel()
	checkNodes := func() error {
		stopped, err := c.stoppedAmong(ctx, nodes)
		if err != nil || len(stopped) == 0 {
			return err
		}
		return &finding.Finding{
			Message: fmt.Sprintf("the node %s does not run, even after `%s start %[1]s`", stopped[0], c.engine),
			Cure:    fmt.Sprintf("see why in `%s logs %s`, or delete the cluster with `tilt-prepare cluster down --force`", c.engine, stopped[0]),
		}
	}

	if err := checkNodes(); err != nil {
		return err
	}
	if !c.hasContext() {
		if err := c.kind.ExportKubeConfig(c.name(), "", false); err != nil {
			return withOutput(err)
		}
	}
	client, err := kube.Connect(c.kubeContext(), nil, c.log)
	if err != nil {
		return err
	}

	return client.Retry(ctx, func() error {
		err := client.AskReady(ctx)
		if err == nil {
			return nil
		}
		return cmp.Or(checkNodes(), kube.Waiting("the API server of %s is not ready: %v", c.name(), err))
	})
}
