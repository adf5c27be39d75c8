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

// Result is what applying a template has put into the cluster. It is what `template apply --output json` prints.
type Result struct {
	Template string `json:"template"`
	// Cluster is nil for a ClusterClass.
	Cluster *manifest.Ref `json:"cluster,omitempty"`
	// Objects start with those of a ClusterClass that was applied for the template.
	Objects []manifest.Ref `json:"objects"`
}

// Result returns what was applied, once Run has succeeded.
func (r *Rendered) Result() Result {
	result := Result{Template: r.Name, Objects: []manifest.Ref{}}
	if r.appliedClass != nil {
		result.Objects = r.appliedClass.Result().Objects
	}

	for _, o := range r.Objects {
		result.Objects = append(result.Objects, o.Ref())
	}
	if cluster := r.cluster(); cluster.IsCluster() {
		result.Cluster = &cluster
	}
	return result
}

// AwaitAvailable waits until a Cluster is available, and says meanwhile why it is not.
func AwaitAvailable(ctx context.Context, client *kube.Client, ref manifest.Ref, secrets *redact.Secrets) error {
	err := client.Retry(ctx, func() error {
		var cluster struct {
			Metadata metav1.ObjectMeta
			Status   struct {
				Conditions []metav1.Condition
				V1Beta2    struct{ Conditions []metav1.Condition }
			}
		}
		found, err := client.Get(ctx, ref, &cluster)
		if err != nil {
			return err
		}
		if !found || cluster.Metadata.DeletionTimestamp != nil {
			return errors.Errorf("%s was deleted before it was available", ref)
		}

		// Version v1beta1 has the condition in a place of its own. Before Cluster API 1.9 it has only Ready.
		conditions := slices.Concat(cluster.Status.V1Beta2.Conditions, cluster.Status.Conditions)
		condition := cmp.Or(meta.FindStatusCondition(conditions, "Available"), meta.FindStatusCondition(conditions, "Ready"))
		isOutdated := condition != nil && condition.ObservedGeneration != 0 && condition.ObservedGeneration < cluster.Metadata.Generation
		switch {
		case condition == nil || isOutdated:
			return kube.Waiting("%s is not available: the core has not looked at it yet", ref)
		case condition.Status != metav1.ConditionTrue:
			// The core's message is a list over several lines, and this is printed again and again.
			message := cmp.Or(secrets.OneLine(condition.Message), redact.OneLine(condition.Reason))
			why := shellquote.Join("tilt-prepare", "why", ref.Name, "-n", ref.Namespace)
			return kube.Waiting("%s is not available: %s (see `%s`)", ref, message, why)
		}
		return nil
	})

	if err == nil {
		fmt.Fprintf(client.Log, "%s is available.\n", ref)
	}
	return err
}
