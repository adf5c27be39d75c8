package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// resetError is the error of manifests that the cluster takes only once some of its CRDs are deleted.
type resetError struct{ error }

// NeedsReset reports whether an apply has failed because CRDs in the cluster stand in its way.
func NeedsReset(err error) bool { return errors.As(err, new(resetError)) }

// resetNeeded adds to a cause the commands that delete the named CRDs. The Clusters that have objects of those kinds go
// first: a CRD's deletion would wait for finalizers for ever, or take objects away before their machines are released.
func resetNeeded(ctx context.Context, client *kube.Client, cause error, crds []string) error {
	// Listing waits for a conversion webhook, which may be down.
	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	found, err := findUsers(ctx, client, crds)
	if err != nil {
		return resetError{errors.Errorf("%v\nThe objects of those kinds cannot be listed (%v), so go back first. "+
			"To keep these manifests, delete the Clusters that have such objects there, and then return", cause, err)}
	}

	var commands []string
	for _, namespace := range slices.Sorted(maps.Keys(found.clusters)) {
		args := []string{"delete", "--namespace", namespace, "clusters." + manifest.ClusterGroup}
		commands = append(commands, client.Kubectl(append(args, found.clusters[namespace]...)...))
	}
	commands = append(commands, client.Kubectl(append([]string{"delete", "customresourcedefinition"}, crds...)...))

	lost, caution := "all objects of those kinds", ""
	if len(found.clusters) > 0 {
		lost = "the Clusters that use them, and " + lost
	}
	if len(found.clusters)+len(found.held) > 0 {
		caution = "That needs the controller from before to remove its finalizers. If it no longer runs, go back and run the command there.\n"
	}
	if len(found.held) > 0 {
		caution += fmt.Sprintf("First delete whatever uses %s, which no Cluster takes with it.\n", strings.Join(found.held, ", "))
	}
	return resetError{errors.Errorf("%v\nOr reset the CRDs, which DELETES %s:\n  %s\n%sIf a resource stays red after that, trigger it in Tilt",
		cause, lost, strings.Join(commands, " &&\n  "), caution)}
}

// crdUsers is what has to go before some CRDs.
type crdUsers struct {
	// clusters maps a namespace to the names of its Clusters that have objects of those kinds.
	clusters map[string][]string
	// held names the kinds that have objects with a finalizer and no Cluster.
	held []string
}

func findUsers(ctx context.Context, client *kube.Client, crds []string) (crdUsers, error) {
	found := crdUsers{clusters: map[string][]string{}}
	clusters, err := client.Clusters(ctx, "", "")
	if err != nil {
		return found, err
	}

	isUser := map[types.UID]bool{}
	for _, name := range crds {
		objects, err := storedObjects(ctx, client, name)
		if err != nil {
			return found, err
		}
		isHeld := false
		for _, o := range objects {
			i := slices.IndexFunc(clusters, func(cluster metav1.PartialObjectMetadata) bool { return belongsTo(o, cluster) })
			if i >= 0 {
				isUser[clusters[i].UID] = true
			} else if len(o.Finalizers) > 0 {
				isHeld = true
			}
		}
		if isHeld {
			found.held = append(found.held, name)
		}
	}

	for _, cluster := range clusters {
		if isUser[cluster.UID] {
			found.clusters[cluster.Namespace] = append(found.clusters[cluster.Namespace], cluster.Name)
		}
	}
	return found, nil
}

// belongsTo reports whether an object is a Cluster itself, has its label, or is owned by it.
func belongsTo(o, cluster metav1.PartialObjectMetadata) bool {
	if o.Namespace != cluster.Namespace {
		return false
	}
	isOwner := func(owner metav1.OwnerReference) bool { return owner.UID == cluster.UID }
	return o.UID == cluster.UID || o.Labels[manifest.ClusterLabel] == cluster.Name ||
		slices.ContainsFunc(o.OwnerReferences, isOwner)
}

// storedObjects lists a CRD's objects in the version that the cluster stores.
func storedObjects(ctx context.Context, client *kube.Client, name string) ([]metav1.PartialObjectMetadata, error) {
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name    string
				Storage bool
			}
		}
	}
	if _, err := client.Get(ctx, manifest.CRDRef(name), &crd); err != nil {
		return nil, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			kind := manifest.Ref{APIVersion: crd.Spec.Group + "/" + version.Name, Kind: crd.Spec.Names.Kind}
			return client.ListMetadata(ctx, kind)
		}
	}
	return nil, nil
}
