package kube

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// Delete asks for the object with that UID to be deleted, and reports whether it existed. Another object that has
// taken its name is left alone.
func (c *Client) Delete(ctx context.Context, ref manifest.Ref, uid types.UID) (bool, error) {
	existed, err := c.delete(ctx, ref, metav1.Preconditions{UID: &uid})
	if apierrors.IsConflict(err) {
		return false, nil
	}
	return existed, err
}

func (c *Client) delete(ctx context.Context, ref manifest.Ref, conditions metav1.Preconditions) (bool, error) {
	if ref.Name == "" || *conditions.UID == "" {
		return false, errors.Errorf("refusing to delete a %s without its name and UID", ref.Kind)
	}
	options, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &conditions,
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return false, err
	}
	return c.requestIfExists(ctx, ref, nil, func() *rest.Request {
		return c.rest.Delete().SetHeader("Content-Type", "application/json").Body(options)
	})
}

// Merge applies a JSON merge patch to an object, if it exists.
func (c *Client) Merge(ctx context.Context, ref manifest.Ref, patch any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.requestIfExists(ctx, ref, nil, func() *rest.Request {
		return c.rest.Patch(types.MergePatchType).Param("fieldManager", FieldManager).Body(body)
	})
	return err
}

// Replace writes an object that was read and changed. If another write came between, a Retry starts over.
func (c *Client) Replace(ctx context.Context, o *manifest.Object) error {
	body, err := json.Marshal(o.Object)
	if err != nil {
		return err
	}
	_, err = c.requestIfExists(ctx, o.Ref(), nil, func() *rest.Request {
		return c.rest.Put().Param("fieldManager", FieldManager).SetHeader("Content-Type", "application/json").Body(body)
	})
	if apierrors.IsConflict(err) {
		return Waiting("%v", err)
	}
	return err
}

// Apply applies an object server-side, waiting for its kind and its namespace, and returns its metadata.
func (c *Client) Apply(ctx context.Context, o *manifest.Object) (*metav1.ObjectMeta, error) {
	var applied *metav1.ObjectMeta
	err := c.Retry(ctx, func() (err error) {
		applied, err = c.sendObject(ctx, o, c.applyRequest())
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return Waiting("%s: %v", o.Ref(), err)
		}
		return err
	})
	return applied, errors.Wrapf(err, "applying %s", o.Ref())
}

// DryRunApply takes an apply through validation and admission without storing it, and returns the metadata that the
// object would have. It tries only once, and leaves the server's warnings to the real apply.
func (c *Client) DryRunApply(ctx context.Context, o *manifest.Object) (*metav1.ObjectMeta, error) {
	return c.dryRun(ctx, o, c.applyRequest())
}

// DryRunReplace is DryRunApply for an object that is to lose all fields that it does not have itself.
func (c *Client) DryRunReplace(ctx context.Context, o *manifest.Object) error {
	_, err := c.dryRun(ctx, o, c.rest.Put().SetHeader("Content-Type", "application/json").Param("fieldValidation", "Strict"))
	return err
}

func (c *Client) dryRun(ctx context.Context, o *manifest.Object, request *rest.Request) (*metav1.ObjectMeta, error) {
	admitted, err := c.sendObject(ctx, o, request.Param("dryRun", metav1.DryRunAll).WarningHandler(rest.NoWarnings{}))
	return admitted, errors.Wrapf(err, "applying %s", o.Ref())
}

func (c *Client) applyRequest() *rest.Request {
	return c.rest.Patch(types.ApplyPatchType).Param("force", "true")
}

// sendObject sends a request once, to an object's path and with that object as its body.
func (c *Client) sendObject(ctx context.Context, o *manifest.Object, request *rest.Request) (*metav1.ObjectMeta, error) {
	body, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	address, err := c.path(ctx, o.Ref())
	if err != nil {
		return nil, err
	}

	var stored metav1.PartialObjectMetadata
	err = decode(request.AbsPath(address).Body(body).Param("fieldManager", FieldManager).Do(ctx), &stored)
	return &stored.ObjectMeta, err
}

// Post sends a body to a path of the API, such as a subresource.
func (c *Client) Post(ctx context.Context, address string, body, into any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.Retry(ctx, func() error {
		request := c.request(http.MethodPost, address).SetHeader("Content-Type", "application/json")
		return decode(request.Body(data).Do(ctx), into)
	})
}

// Create creates an object, and fails if there is one of its name.
func (c *Client) Create(ctx context.Context, o *manifest.Object) error { return c.create(ctx, o, "") }

// DryRunCreate takes an object through admission without storing it.
func (c *Client) DryRunCreate(ctx context.Context, o *manifest.Object) error {
	return c.create(ctx, o, "?dryRun=All")
}

func (c *Client) create(ctx context.Context, o *manifest.Object, query string) error {
	collection := o.Ref()
	collection.Name = ""
	address, err := c.path(ctx, collection)
	if err != nil {
		return err
	}
	return c.Post(ctx, address+query, o.Object, nil)
}
