package status

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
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
	return err
}

func (c *loopCluster) askPod(ctx context.Context, provider *plan.Provider) (_ supervisor.Status, isCurrent bool, _ error) {
	client, err := c.connect()
	if err != nil {
		return supervisor.Status{}, false, err
	}
	return pod.Ask(ctx, client, c.loop.Dir, provider)
}

func (c *loopCluster) findDeleted(ctx context.Context, objects []manifest.Instance) ([]kube.Deleted, error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := kube.WithTimeout(ctx, kube.AnswerTimeout, "listing the applied objects")
	defer cancel()
	return client.FindDeleted(ctx, objects)
}

// askCluster asks the API server whether it is ready, and whether it has the objects of all steps. It comes before
// the steps are read, so that an object which an apply prunes meanwhile is no longer expected.
func (v *view) askCluster(ctx context.Context) verdict {
	if v.asks.Cluster == nil {
		return ready
	}

	var objects []manifest.Instance
	for _, resource := range v.load.Resources {
		objects = append(objects, v.loop.Objects(resource.Name)...)
	}
	err := v.asks.Cluster(ctx)
	if err == nil {
		v.deleted, err = v.asks.Deleted(ctx, objects)
	}
	if err != nil {
		return unanswered(fmt.Sprintf("the cluster %s does not answer: %v", v.record.Context, err))
	}
	return ready
}

// hasItsObjects asks whether the objects that a step has applied are still there. If not, they are to be applied again.
func (v *view) hasItsObjects(_ context.Context, s subject) verdict {
	if len(v.deleted) == 0 {
		return ready
	}
	objects := v.loop.Objects(s.Name)
	deleted := slices.DeleteFunc(slices.Clone(v.deleted), func(d kube.Deleted) bool { return !slices.Contains(objects, d.Instance) })
	if len(deleted) == 0 {
		return ready
	}

	// An object cannot be made anew until it has gone. The others can, and its finalizer may need them.
	first := slices.IndexFunc(deleted, func(d kube.Deleted) bool { return !d.IsPending })
	if first < 0 {
		return unanswered(deleted[0].String())
	}

	// A controller on the host is started anew after that apply.
	apply := s.Resource
	if s.Serve != nil {
		apply = loop.PartsOf(v.load.Resources, s.provider.Name).Apply
	}
	if apply.Manual {
		return awaitsClick(apply.Name).about(deleted[first].String())
	}
	v.missed = append(v.missed, missed{apply.Name, v.loop.Step(apply.Name).At.String() + " deleted"})
	v.toRestore = append(v.toRestore, deleted[first].Instance)
	return inProgress(deleted[first].String() + ", and will be applied again")
}
