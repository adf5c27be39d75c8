// Package deploy applies sets of objects server-side and in order, prunes them, and takes them down.
package deploy

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const parallelWrites = 4

// Set is the objects that are applied under one name.
type Set struct {
	Name    string
	Objects []*manifest.Object
	// Namespace is for objects that name none.
	Namespace string
	// Shared are the keys of objects that another set owns. They are only created, if they are missing.
	Shared []string
	// Later are the objects that another set of the same provider applies next. One that has moved there is not pruned.
	Later []*manifest.Object
	// Digest and CRDDigest go into the record.
	Digest, CRDDigest string
	// LockFile, if it is set, is held while the set is applied. It keeps a provider's build, its apply and its
	// process from writing one record at once.
	LockFile string
}

func (s Set) lock(ctx context.Context) (unlock func(), err error) {
	if s.LockFile == "" {
		return func() {}, nil
	}
	return files.Lock(ctx, s.LockFile)
}

// Apply brings the cluster to the set. It sends only what has changed on either side, and prunes what has left the
// set, CRDs and Namespaces excepted.
func Apply(ctx context.Context, client *kube.Client, set Set) error {
	unlock, err := set.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	last, err := ReadRecord(ctx, client, set.Name)
	if err != nil || len(set.Objects)+len(last.Objects) == 0 {
		return err
	}
	if last.CRDDigest != set.CRDDigest {
		if err := checkStoredVersions(ctx, client, set); err != nil {
			return err
		}
	}
	next := Record{Name: set.Name, Digest: set.Digest, CRDDigest: set.CRDDigest}
	for current := range stages {
		applied, err := applyStage(ctx, client, set, &last, current)
		if err != nil {
			return err
		}
		next.Objects = append(next.Objects, applied...)
	}
	for _, gone := range slices.Backward(last.Objects) {
		if !next.Has(gone.Ref) && set.mayPrune(gone.Ref) {
			if err := deleteOwned(ctx, client, set.Name, gone.Ref); err != nil {
				return err
			}
		}
	}
	return next.Write(ctx, client)
}

// mayPrune reports whether an object that has left the set may be deleted.
func (s Set) mayPrune(ref manifest.Ref) bool {
	movedLater := manifest.Any(s.Later, func(later manifest.Ref) bool {
		return ref.Is(later.Group(), later.Kind) && ref.Name == later.Name
	})
	return !ref.IsCRD() && !ref.IsNamespace() && !slices.Contains(s.Shared, ref.Key()) && !movedLater
}

// ApplyCRDs applies only the set's CRDs that have changed.
func ApplyCRDs(ctx context.Context, client *kube.Client, set Set) error {
	unlock, err := set.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := ReadRecord(ctx, client, set.Name)
	if err != nil {
		return err
	}
	applied, err := applyStage(ctx, client, set, &record, crds)
	if err != nil {
		return err
	}
	for _, crd := range applied {
		record.Objects[record.find(crd.Ref)] = crd
	}
	record.CRDDigest = set.CRDDigest
	return record.Write(ctx, client)
}

func applyStage(ctx context.Context, client *kube.Client, set Set, last *Record, current stage) ([]Applied, error) {
	var own []*manifest.Object
	known := len(last.Objects)
	// Some manifests leave their Namespace to the installer.
	ensured := map[string]bool{"": true}
	for _, o := range set.Objects {
		if stageOf(o.Ref()) != current {
			continue
		}
		shared := slices.Contains(set.Shared, o.Ref().Key())
		if err := client.Place(ctx, o, set.Namespace); err != nil {
			return nil, err
		}
		if !ensured[o.GetNamespace()] {
			if err := EnsureNamespace(ctx, client, o.GetNamespace()); err != nil {
				return nil, err
			}
			ensured[o.GetNamespace()] = true
		}
		if shared {
			if err := CreateIfMissing(ctx, client, o); err != nil {
				return nil, err
			}
			continue
		}
		own = append(own, o)
		if !last.Has(o.Ref()) {
			last.Objects = append(last.Objects, Applied{Ref: o.Ref()})
		}
	}
	// New objects are recorded first, so that they can be pruned even if this run is killed.
	if len(last.Objects) > known {
		last.Digest = ""
		if err := last.Write(ctx, client); err != nil {
			return nil, err
		}
	}
	applied := make([]Applied, len(own))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelWrites)
	for i, o := range own {
		group.Go(func() (err error) {
			o.SetAnnotation(ownerAnnotation, set.Name)
			applied[i].Ref = o.Ref()
			applied[i].State, err = applyChanged(groupCtx, client, o, last.Objects[last.find(o.Ref())].State)
			return err
		})
	}
	return applied, group.Wait()
}

func stateOf(o *manifest.Object, live *metav1.ObjectMeta) string {
	// The generation, where a kind has one, ignores the status.
	if live.Generation > 0 {
		return digest.Of(o.Object, live.UID, live.Generation)
	}
	return digest.Of(o.Object, live.UID, live.ResourceVersion)
}

func applyChanged(ctx context.Context, client *kube.Client, o *manifest.Object, lastState string) (string, error) {
	normalize(o)
	live, err := client.Metadata(ctx, o.Ref())
	if err != nil {
		return "", err
	}
	if live != nil && stateOf(o, live) == lastState {
		return lastState, nil
	}
	if err := takeOver(ctx, client, o, live); err != nil {
		return "", err
	}
	if live, err = Send(ctx, client, o); err != nil {
		return "", err
	}
	return stateOf(o, live), nil
}

// CreateIfMissing applies an object that may be another's only if it is not there.
func CreateIfMissing(ctx context.Context, client *kube.Client, o *manifest.Object) error {
	if live, err := client.Metadata(ctx, o.Ref()); live != nil || err != nil {
		return err
	}
	_, err := Send(ctx, client, o)
	return err
}

// Send applies one object and, for a CRD, waits until it is established.
func Send(ctx context.Context, client *kube.Client, o *manifest.Object) (*metav1.ObjectMeta, error) {
	normalize(o)
	live, err := client.Apply(ctx, o)
	if err != nil {
		return nil, withResetCommand(err, o.Ref(), client.Name)
	}
	fmt.Fprintf(client.Log, "Applied %s\n", o.Ref())
	if o.Ref().IsCRD() {
		err = client.WaitEstablished(ctx, o.GetName())
	}
	return live, err
}

// normalize removes what server-side apply would handle badly.
func normalize(o *manifest.Object) {
	o.Remove("status")
	o.Remove("metadata", "creationTimestamp")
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

// withResetCommand adds the command that resets an object which cannot be changed in place. It is for the user to run.
func withResetCommand(err error, ref manifest.Ref, kubeContext string) error {
	if !apierrors.IsInvalid(err) {
		return err
	}
	reset := fmt.Sprintf("kubectl --context %s delete %s %s", kubeContext, strings.ToLower(ref.Kind), ref.Name)
	if ref.Namespace != "" {
		reset += " --namespace " + ref.Namespace
	}
	message := err.Error()
	switch immutable := strings.Contains(message, "immutable") || strings.Contains(message, "cannot change") || strings.Contains(message, "updates to statefulset spec"); {
	case ref.IsCRD() && (immutable || strings.Contains(message, "storedVersions")):
		return errors.Errorf("%v\nThe cluster's CRD has a stored version or a field that these manifests drop. To reset it, which DELETES all objects of that kind, run:\n  %s", err, reset)
	case immutable:
		return errors.Errorf("%v\nThat field cannot change in place. To reset the object, run this and apply again:\n  %s", err, reset)
	}
	return err
}
