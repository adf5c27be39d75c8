package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
)

// WaitEstablished waits until a CRD's objects can be made.
func (c *Client) WaitEstablished(ctx context.Context, name string) error {
	return c.Retry(ctx, func() error {
		var crd struct {
			Status struct{ Conditions []metav1.Condition }
		}
		if _, err := c.Get(ctx, manifest.CRDRef(name), &crd); err != nil {
			return err
		}
		reason := ""
		for _, condition := range crd.Status.Conditions {
			if condition.Type == "Established" && condition.Status == metav1.ConditionTrue {
				return nil
			}
			if condition.Status != metav1.ConditionTrue {
				reason += "; " + condition.Message
			}
		}
		return Waiting("the CRD %s is not established%s", name, reason)
	})
}

// Clusters returns the Cluster API clusters in a namespace, or in all for "". It reads the stored version, which
// needs no conversion webhook and so works while the core is down.
func (c *Client) Clusters(ctx context.Context, namespace, selector string) ([]metav1.PartialObjectMetadata, error) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Name    string
				Storage bool
			}
		}
	}
	if _, err := c.Get(ctx, manifest.CRDRef("clusters."+manifest.ClusterGroup), &crd); err != nil {
		return nil, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			apiVersion := manifest.ClusterGroup + "/" + version.Name
			all := manifest.Ref{APIVersion: apiVersion, Kind: "Cluster", Namespace: namespace}
			return List[metav1.PartialObjectMetadata](ctx, c, all, selector)
		}
	}
	return nil, nil
}
