package check

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// authors has, for each resource, the users who have written more than the status of its objects.
type authors map[schema.GroupResource]map[string]authorship

type authorship struct {
	version    string
	hasCreated bool
	last       time.Time
}

func (a authors) note(r logs.AuditedRequest) {
	if r.Subresource != "" || r.Verb == "delete" {
		return
	}
	resource := schema.GroupResource{Group: r.Group, Resource: r.Resource}
	if a[resource] == nil {
		a[resource] = map[string]authorship{}
	}
	// A patch of a server-side apply may create too.
	a[resource][r.User] = authorship{r.Version, a[resource][r.User].hasCreated || r.Code == http.StatusCreated, r.At}
}

// findBlockedOwners finds a provider that sets blockOwnerDeletion with no right to the owner's finalizers. A cluster with the
// admission plugin OwnerReferencesPermissionEnforcement refuses that.
func (c *Checker) findBlockedOwners(ctx context.Context) (findings []Finding, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.QuickTimeout)
	defer cancel()
	for resource, byUser := range c.survey.authors {
		for user, written := range byUser {
			// What an earlier process has written may be fixed in its code.
			provider := c.manifests.accounts[user]
			if !c.manifests.isOwn(provider) || written.last.Before(c.controllers[provider].Launched) {
				continue
			}
			needed, err := c.rightsToOwners(ctx, user, resource)
			if err != nil {
				return nil, err
			}

			for access, kind := range needed {
				if isDenied, err := c.Client.Denies(ctx, access); err != nil {
					return nil, err
				} else if isDenied {
					const format = "%s makes %s an owner of %s with blockOwnerDeletion, and may not update %s, so OpenShift and other strict clusters refuse that"
					findings = Merge(findings, newFinding("denied", access.Target(), provider,
						fmt.Sprintf(format, provider, kind, resource, access.Target()), access.Cure()))
				}
			}
		}
	}
	return sortByID(findings), nil
}

// rightsToOwners returns the accesses that a user needs for the owners that it has given to a resource's objects, each with the
// owner's kind. Nothing records who has set an owner. So this counts the kinds of the user's own provider, and all kinds
// where no other provider writes what this one creates.
func (c *Checker) rightsToOwners(ctx context.Context, user string, resource schema.GroupResource) (map[kube.Access]string, error) {
	provider, byUser := c.manifests.accounts[user], c.survey.authors[resource]
	isOnlyAuthor := byUser[user].hasCreated
	for other := range byUser {
		if name, isProvider := c.manifests.accounts[other]; isProvider && name != provider {
			isOnlyAuthor = false
		}
	}

	needed := map[kube.Access]string{}
	err := c.Client.EachMetadata(ctx, resource.WithVersion(byUser[user].version), func(o *metav1.PartialObjectMetadata) {
		for _, owner := range o.OwnerReferences {
			plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
			shipper, isShipped := c.manifests.providerOf[plural.GroupResource().String()]
			isItsWork := isShipped && (shipper == provider || isOnlyAuthor)
			if isItsWork && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion {
				access := kube.Access{User: user, Verb: "update", Group: plural.Group, Resource: plural.Resource, Subresource: "finalizers", Namespace: o.Namespace}
				needed[access] = owner.Kind
			}
		}
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return needed, err
}
