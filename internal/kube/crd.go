package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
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
	all, err := c.Stored(ctx, manifest.ClusterGroup, "Cluster")
	if all.APIVersion == "" {
		return nil, err
	}
	all.Namespace = namespace
	return List[metav1.PartialObjectMetadata](ctx, c, all, selector)
}

// Stored returns a kind whose plural adds an s, in the version that is stored. That can be read while its conversion
// webhook is down. The version is "" if the kind has no CRD.
func (c *Client) Stored(ctx context.Context, group, kind string) (manifest.Ref, error) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Name    string
				Storage bool
			}
		}
	}
	_, err := c.Get(ctx, manifest.CRDRef(manifest.CRDName(group, kind)), &crd)
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			return manifest.Ref{APIVersion: group + "/" + version.Name, Kind: kind}, nil
		}
	}
	return manifest.Ref{}, err
}
