package session

import (
	"fmt"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Connect returns a client for a target's cluster, if the plan's settings permit it. Under Tilt the plan may be the last
// good one, so it has the last word on whether the cluster is the embedded one.
func (c *Call) Connect(t Target, cluster plan.Cluster) (*kube.Client, error) {
	if cluster.Embedded {
		return c.connectToEmbedded(t)
	}
	guarded, err := kube.Guard(t.Kubeconfig, t.Context, cluster.AllowedContexts)

	// `up` pays no heed to the current context, so the user may well not have it in mind.
	last := c.Loop.LastUp().Context
	isLast := err == nil && guarded.Name == last
	if t.Context == "" && last != "" && !isLast {
		return nil, notTheLastContext(last)
	}
	if err != nil {
		return nil, err
	}
	return guarded.Connect(c.Log)
}

func notTheLastContext(last string) error {
	flag := "--kube-context " + shellquote.Join(last)
	if last == plan.EmbeddedContext {
		flag = "--cluster embedded"
	}
	return &finding.Finding{
		Message: fmt.Sprintf("this folder's last `up` ran on %s, which is not the current context, so nothing was done", last),
		Cure:    fmt.Sprintf("pass `%s`, or name another cluster with --kube-context", flag),
	}
}

// connectToEmbedded returns a client for the folder's embedded cluster. A person who writes to it makes it this
// folder's. For Tilt's commands, `up` has done that.
func (c *Call) connectToEmbedded(t Target) (*kube.Client, error) {
	if t.Context != "" && t.Context != plan.EmbeddedContext {
		return nil, live.ErrNotOnEmbedded
	}
	client, err := c.Embedded().Connect()
	if err != nil {
		return nil, err
	}
	if c.Deploys && c.Resource == "" {
		return client, c.Loop.ClaimCluster()
	}
	return client, nil
}
