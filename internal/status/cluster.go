package status

import (
	"context"
	"fmt"
	"io"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/pod"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// loopCluster is the cluster that a loop runs on.
type loopCluster struct {
	loop loop.Loop
	// client is kept for as long as the server answers it. A server that is started again may have another port and token.
	client *kube.Client
}

func (c *loopCluster) connect() (client *kube.Client, err error) {
	if c.client == nil {
		record := c.loop.Record()
		c.client, err = kube.ConnectTo(record.Kubeconfig, record.Context, io.Discard)
	}
	return c.client, err
}

func (c *loopCluster) askReady(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	err = client.AskReady(ctx)
	if err != nil {
		c.client = nil
	}
	if apierrors.IsInternalError(err) {
		return errors.New("it fails its own health check") // Its answer lists some forty checks.
	}
	return err
}

func (c *loopCluster) askPod(ctx context.Context, provider *plan.Provider) (_ supervisor.Status, isCurrent bool, _ error) {
	client, err := c.connect()
	if err != nil {
		return supervisor.Status{}, false, err
	}
	return pod.Ask(ctx, client, c.loop.Dir, provider)
}

// clusterState asks the API server, since the watcher learns of its end only some seconds later.
func (v *view) clusterState(ctx context.Context) verdict {
	if v.askCluster == nil {
		return ready
	}
	if err := v.askCluster(ctx); err != nil {
		return inProgress(fmt.Sprintf("the cluster %s does not answer: %v", v.record.Context, err))
	}
	return ready
}
