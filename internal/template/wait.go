package template

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// Goal is a state of a Cluster that can be waited for.
type Goal string

// The goals. Provisioned is for a provider whose machines never join a real cluster.
const (
	Available   Goal = "available"
	Provisioned Goal = "provisioned"
)

// liveCluster is the part of a Cluster that a wait reads, in v1beta1 or v1beta2.
type liveCluster struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		ControlPlaneRef struct{ APIGroup, APIVersion, Kind, Name string }
	}
	Status struct {
		progress
		Conditions []metav1.Condition
		V1Beta2    struct{ Conditions []metav1.Condition }
	}
}

// Await waits until a Cluster has reached a goal, and says meanwhile why it has not.
func Await(ctx context.Context, client *kube.Client, ref manifest.Ref, goal Goal, secrets *redact.Secrets) error {
	err := client.Retry(ctx, func() error {
		obstacle, err := Obstacle(ctx, client, ref, goal, secrets)
		if err != nil || obstacle == "" {
			return err
		}
		why := shellquote.Join("tilt-prepare", "why", ref.Name, "-n", ref.Namespace)
		return kube.Waiting("%s is not %s: %s (see `%s`)", ref, goal, obstacle, why)
	})

	if err == nil {
		fmt.Fprintf(client.Log, "%s is %s.\n", ref, goal)
	}
	return err
}

// Obstacle says what keeps a Cluster from a goal now, or returns "". It fails for one that has been deleted.
func Obstacle(ctx context.Context, client *kube.Client, ref manifest.Ref, goal Goal, secrets *redact.Secrets) (string, error) {
	var cluster liveCluster
	switch found, err := client.Get(ctx, ref, &cluster); {
	case err != nil:
		return "", err
	case !found || cluster.Metadata.DeletionTimestamp != nil:
		return "", errors.Errorf("%s was deleted before it was %s", ref, goal)
	case goal == Provisioned:
		return whyNotProvisioned(ctx, client, ref, cluster)
	}
	return whyNotAvailable(cluster, secrets), nil
}

// whyNotAvailable returns the core's reason, or "" if the Cluster is available.
func whyNotAvailable(cluster liveCluster, secrets *redact.Secrets) string {
	// Version v1beta1 has the condition in a place of its own. Before Cluster API 1.9 it has only Ready.
	conditions := slices.Concat(cluster.Status.V1Beta2.Conditions, cluster.Status.Conditions)
	condition := cmp.Or(meta.FindStatusCondition(conditions, "Available"), meta.FindStatusCondition(conditions, "Ready"))
	isOutdated := condition != nil && condition.ObservedGeneration != 0 && condition.ObservedGeneration < cluster.Metadata.Generation
	switch {
	case condition == nil || isOutdated:
		return "the core has not looked at it yet"
	case condition.Status != metav1.ConditionTrue:
		// The core's message is a list over several lines, and this is printed again and again.
		return cmp.Or(secrets.OneLine(condition.Message), redact.OneLine(condition.Reason), "the core gives no reason")
	}
	return ""
}
