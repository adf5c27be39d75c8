package kube

import (
	"context"
	"fmt"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// ErrChanged is the error of a conditional write whose object is no longer as it was read. It makes a Retry start over.
var ErrChanged = Waiting("it was changed in the meantime")

// noVersion is a resource version that no object has, since it is that of an empty store. The API server compares the
// version only if the object exists, so an apply with this one can only create. See Store.Update in
// https://github.com/kubernetes/apiserver/blob/v0.36.3/pkg/registry/generic/registry/store.go.
const noVersion = "1"

// ApplyOver applies an object server-side, but only over the one with that UID, or for "" only if there is none. If the
// object has a resource version, that must match too. Otherwise it fails with ErrChanged.
func (c *Client) ApplyOver(ctx context.Context, o *manifest.Object, uid types.UID) (*metav1.ObjectMeta, error) {
	o = o.Copy()
	o.SetUID(uid)
	if uid == "" {
		o.SetResourceVersion(noVersion)
	}

	var applied *metav1.ObjectMeta
	err := c.Retry(ctx, func() (err error) {
		applied, err = c.applyOnce(ctx, o)
		if apierrors.IsNotFound(err) {
			return Waiting("%s: %v", o.Ref(), err)
		}
		return err
	})

	isChanged := apierrors.IsConflict(err)
	// Another object under the same name is reported as an invalid change of the UID.
	if apierrors.IsInvalid(err) && uid != "" {
		live, readErr := c.Metadata(ctx, o.Ref())
		if readErr != nil {
			return nil, readErr
		}
		isChanged = live == nil || live.UID != uid
	}
	if isChanged {
		err = fmt.Errorf("%w: %v", ErrChanged, err)
	}
	return applied, errors.Wrapf(err, "applying %s", o.Ref())
}

// DeleteVersion is Delete for one resource version of an object. It fails with ErrChanged if that is not the live one.
func (c *Client) DeleteVersion(ctx context.Context, ref manifest.Ref, uid types.UID, version string) error {
	_, err := c.delete(ctx, ref, metav1.Preconditions{UID: &uid, ResourceVersion: &version})
	if apierrors.IsConflict(err) {
		return errors.Wrapf(ErrChanged, "deleting %s", ref)
	}
	return err
}
