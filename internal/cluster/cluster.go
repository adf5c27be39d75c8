// Package cluster holds what the two kinds of management cluster, kind and embedded, have in common.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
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
	if err != nil {
		return errors.Wrapf(err, unknown, name)
	}
	if len(clusters) > 0 {
		return StillManages{Name: name, Clusters: clusters}
	}

	uid, err := client.ClusterUID(ctx)
	if err != nil {
		return errors.Wrapf(err, unknown, name)
	}
	if _, err := os.Stat(loop.ExerciseFilesOf(uid).Moving); err == nil {
		return errors.Errorf("`exercise` was killed while it moved a Cluster of %s, whose machines would be left running; "+
			"pass --force, or first run `tilt-prepare exec -- tilt-prepare exercise --clean-up`", name)
	}
	return nil
}

// StillManages is the refusal to delete a management cluster that has Clusters.
type StillManages struct {
	Name     string
	Clusters []metav1.PartialObjectMetadata
	// Exec is the call of `exec` that starts the providers on that cluster, up to its two dashes.
	Exec string
}

// Error advises to delete the Clusters under `exec`, since only their controllers can let them go.
func (e StillManages) Error() string {
	var names []string
	for _, found := range e.Clusters {
		names = append(names, found.Namespace+"/"+found.Name)
	}
	return fmt.Sprintf(`%s still manages %s, whose machines would be left running; pass --force, or delete them first.
This deletes those that came from templates:
  %[3]s -- tilt-prepare template delete --all
And this deletes any others:
  %[3]s -- kubectl delete clusters.%[4]s --all --all-namespaces`,
		e.Name, strings.Join(names, ", "), cmp.Or(e.Exec, "tilt-prepare exec"), manifest.ClusterGroup)
}
