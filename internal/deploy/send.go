package deploy

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// CreateIfMissing applies an object that may be another's only if it is not there. No record lists it.
func CreateIfMissing(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	if live, err := client.Metadata(ctx, o.Ref()); live != nil || err != nil {
		return err
	}
	return SendUnrecorded(ctx, client, o)
}

// SendUnrecorded applies an object that no record lists, and that is therefore never deleted.
func SendUnrecorded(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	normalize(o)
	if _, err := client.Apply(ctx, o); err != nil {
		return withResetCommand(ctx, err, o.Ref(), client)
	}
	return afterApply(ctx, client, o)
}

// afterApply logs that an object was applied, and for a CRD waits until its kind is served.
func afterApply(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	fmt.Fprintf(client.Log, "Applied %s\n", o.Ref())
	if !o.Ref().IsCRD() {
		return nil
	}
	return client.WaitEstablished(ctx, o.GetName())
}

// normalize removes what server-side apply would handle badly.
func normalize(o *manifest.Object) {
	o.Remove("status")
	// An object that was exported from a cluster has these, and they would be taken for conditions.
	for _, field := range []string{"creationTimestamp", "resourceVersion", "uid"} {
		o.Remove("metadata", field)
	}
	// The empty rules of an aggregated role would take away, for a moment, all that was gathered into it.
	if o.Object["aggregationRule"] != nil {
		o.Remove("rules")
	}
	// A key that leaves stringData would stay in the Secret.
	var text map[string]string
	if o.Ref().Is("", "Secret") && o.Get(&text, "stringData") == nil {
		for key, value := range text {
			o.Set(base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
		}
		o.Remove("stringData")
	}
}

// DeleteCommand returns the command with which the user can delete an object.
func DeleteCommand(client *kube.Client, ref manifest.Ref) string {
	kind := strings.ToLower(ref.Kind)
	if ref.IsCustom() {
		kind += "." + ref.Group()
	}
	args := []string{"delete", kind, ref.Name}
	if ref.Namespace != "" {
		args = append(args, "--namespace", ref.Namespace)
	}
	return client.Kubectl(args...)
}

// withResetCommand adds to a refusal the command that resets an object which cannot be changed in place.
func withResetCommand(ctx context.Context, err error, ref manifest.Ref, client *kube.Client) error {
	if !apierrors.IsInvalid(err) {
		return err
	}
	says := func(text string) bool { return strings.Contains(kube.ServerMessage(err), text) }
	immutable := slices.ContainsFunc([]string{"immutable", "cannot change", "updates to statefulset spec"}, says)
	var fix string
	dropsStored := immutable || says("storedVersions")
	switch {
	case ref.IsCRD() && dropsStored:
		cause := errors.Errorf("%v\nThe cluster's CRD has a stored version or a field that these manifests drop. "+
			"Go back to manifests that have it.", err)
		return resetNeeded(ctx, client, cause, []string{ref.Name})
	case immutable && holdsData(ref):
		fix = "That field cannot change in place. " +
			"To reset the object, which DELETES its data, run this and apply again"
	case immutable:
		fix = "That field cannot change in place. To reset the object, run this and apply again"
	default:
		return err
	}
	return errors.Errorf("%v\n%s:\n  %s", err, fix, DeleteCommand(client, ref))
}
