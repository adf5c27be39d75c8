// Package cluster holds what the two kinds of management cluster, kind and embedded, have in common.
package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// Cluster is a management cluster, whether or not it exists.
type Cluster interface {
	// Up creates and starts what is missing of it.
	Up(ctx context.Context) error
	// Down deletes it. Unless forced, it first makes sure that it manages no Cluster.
	Down(ctx context.Context, force bool) error
}

const askTimeout = 15 * time.Second

// CheckNoClusters fails if a management cluster has a Cluster, or if that cannot be told.
func CheckNoClusters(ctx context.Context, name string, connect func() (*kube.Client, error)) error {
	const unknown = "cannot tell whether %s still manages clusters; pass --force to delete it anyway"
	client, err := connect()
	if err != nil {
		return errors.Wrapf(err, unknown, name)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	clusters, err := client.Clusters(ctx, "", "")
	if err != nil || len(clusters) == 0 {
		return errors.Wrapf(err, unknown, name)
	}
	var names []string
	for _, found := range clusters {
		names = append(names, found.Namespace+"/"+found.Name)
	}
	return &finding.Finding{
		Message: fmt.Sprintf("%s still manages %s, whose machines would be left running", name, strings.Join(names, ", ")),
		Cure:    "delete them first (`tilt-prepare template delete --all`), or pass --force",
	}
}
