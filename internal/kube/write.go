package kube

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	options := metav1.DeleteOptions{Preconditions: &conditions, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return c.sendIfExists(ctx, ref, func(in collection) error { return in.objects.Delete(ctx, ref.Name, options) })
}

// Merge applies a JSON merge patch to an object, if it exists.
func (c *Client) Merge(ctx context.Context, ref manifest.Ref, patch any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.sendIfExists(ctx, ref, func(in collection) error {
		_, err := in.metadata.Patch(ctx, ref.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: FieldManager})
		return err
	})
	return err
}

// Replace writes an object that was read and changed. If another write came between, a Retry starts over.
func (c *Client) Replace(ctx context.Context, o *manifest.Object) error {
	_, err := c.sendIfExists(ctx, o.Ref(), func(in collection) error {
		_, err := in.objects.Update(ctx, &o.Unstructured, metav1.UpdateOptions{FieldManager: FieldManager})
		return err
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
		applied, err = c.applyOnce(ctx, o)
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
	admitted, err := c.applyOnce(WithoutWarnings(ctx), o, metav1.DryRunAll)
	return admitted, errors.Wrapf(err, "applying %s", o.Ref())
}

// DryRunReplace is DryRunApply for an object that is to lose all fields that it does not have itself.
func (c *Client) DryRunReplace(ctx context.Context, o *manifest.Object) error {
	options := metav1.UpdateOptions{
		FieldManager: FieldManager, DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict,
	}
	err := c.send(ctx, o.Ref(), func(in collection) error {
		_, err := in.objects.Update(WithoutWarnings(ctx), &o.Unstructured, options)
		return err
	})
	return errors.Wrapf(err, "applying %s", o.Ref())
}

// applyOnce sends one server-side apply, which takes over the fields that others have set.
func (c *Client) applyOnce(ctx context.Context, o *manifest.Object, dryRun ...string) (*metav1.ObjectMeta, error) {
	body, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}

	var stored metav1.ObjectMeta
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), DryRun: dryRun}
	err = c.send(ctx, o.Ref(), func(in collection) error {
		partial, err := in.metadata.Patch(ctx, o.GetName(), types.ApplyPatchType, body, options)
		if err == nil {
			stored = partial.ObjectMeta
		}
		return err
	})
	return &stored, err
}

// Post sends a body to a path of the API, such as a subresource.
func (c *Client) Post(ctx context.Context, address string, body, into any) error {
	return c.Retry(ctx, func() error { return c.PostOnce(ctx, address, body, into) })
}

// PostOnce is Post with no second attempt.
func (c *Client) PostOnce(ctx context.Context, address string, body, into any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request := c.request(http.MethodPost, address).SetHeader("Content-Type", "application/json")
	return decode(request.Body(data).Do(ctx), into)
}

// Create creates an object, and fails if there is one of its name.
func (c *Client) Create(ctx context.Context, o *manifest.Object) error { return c.create(ctx, o) }

// DryRunCreate takes an object through admission without storing it.
func (c *Client) DryRunCreate(ctx context.Context, o *manifest.Object) error {
	return c.create(ctx, o, metav1.DryRunAll)
}

func (c *Client) create(ctx context.Context, o *manifest.Object, dryRun ...string) error {
	if _, err := c.resource(ctx, o.Ref()); err != nil {
		return err
	}
	return c.Retry(ctx, func() error {
		return c.send(ctx, o.Ref(), func(in collection) error {
			_, err := in.objects.Create(ctx, &o.Unstructured, metav1.CreateOptions{DryRun: dryRun})
			return err
		})
	})
}
