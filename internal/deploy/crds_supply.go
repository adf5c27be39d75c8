package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// suppliedMark is the label of a supplied CRD, and the annotation that holds its origin. The apply of a real CRD takes
// both off.
const suppliedMark = "tilt-prepare/supplied"

// NeededCRD is an API that a controller has asked for. Only its group is always known. The zero Need stands for what
// the repo's own manifests leave out.
type NeededCRD struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version,omitempty"`
	Kind    string `json:"kind,omitempty"`
}

func (n NeededCRD) String() string { return cmp.Or(n.Kind, "a kind") + " in " + n.Group }

// origin says why a CRD was supplied, and from what. It is kept in the CRD, and so lasts as long as that does.
type origin struct {
	Provider string    `json:"provider"`
	Need     NeededCRD `json:"need"`
	// Inputs are the user's files that it came from, and Digest is theirs at that time.
	Inputs []string `json:"inputs"`
	Digest string   `json:"digest"`
	// Spec is the digest of what was sent.
	Spec string `json:"spec"`

	// object is the CRD, or the role, in the cluster.
	object manifest.Instance
}

// CRDSupplier supplies CRDs to one provider. It is for one goroutine.
type CRDSupplier struct {
	Client   *kube.Client
	Provider *plan.Provider
	Log      io.Writer

	// origins are those of the CRDs that it has been supplied with, by their names. They are nil until Refresh reads them.
	origins map[string]origin
}

// Supply looks for the CRDs of a need's group, and applies those that the cluster lacks. It reports whether that has
// changed anything. The error says why the need is still not met.
func (s *CRDSupplier) Supply(ctx context.Context, need NeededCRD) (isChanged bool, err error) {
	if need != (NeededCRD{}) && s.Client.ServesGroup(ctx, need.Group, need.Version, need.Kind) {
		return false, nil
	}
	return s.supply(ctx, need)
}

func (s *CRDSupplier) supply(ctx context.Context, need NeededCRD) (isChanged bool, err error) {
	all, err := find(ctx, s.Provider, need, s.Log)

	// One line for each place is enough, since applying names each CRD.
	var places []string
	for _, each := range all {
		isSent, sendErr := s.send(ctx, need, each)
		if isSent && !slices.Contains(places, each.place) {
			places = append(places, each.place)
		}
		saysMore := err == nil || each.meets(need)
		if sendErr != nil && saysMore {
			err = sendErr
		}
	}

	switch from := strings.Join(places, " and "); {
	case from == "":
	case need == NeededCRD{}:
		fmt.Fprintf(s.Log, "The manifests of %s have no CRD, so what they leave out was supplied from %s.\n", s.Provider.Name, from)
	default:
		fmt.Fprintf(s.Log, "%s asks for %s, so CRDs were supplied from %s. No controller of theirs runs.\n", s.Provider.Name, need, from)
	}

	if err == nil && len(places) == 0 && need != (NeededCRD{}) && !s.Client.ServesGroup(ctx, need.Group, need.Version, need.Kind) {
		err = errors.New("the cluster has a CRD of that name, without that version, which is left as it is")
	}
	return len(places) > 0, err
}

// send applies a CRD if it is missing, or if it was supplied before and has changed. It reports whether it did.
func (s *CRDSupplier) send(ctx context.Context, need NeededCRD, from found) (bool, error) {
	live, err := s.Client.Metadata(ctx, from.object.Ref())
	was, isSupplied := originOf(live)
	isOwn := isSupplied && was.Provider == s.Provider.Name
	isAnothers := live != nil && !isOwn
	if err != nil || isAnothers {
		return false, err
	}

	sent := toSend(from.object)

	// Only the user's own files can change. A dependency does so by way of go.mod.
	now := origin{Provider: s.Provider.Name, Need: need, Spec: digest.Of(sent.Object)}
	for _, module := range s.Provider.Build.Modules {
		now.Inputs = append(now.Inputs, filepath.Join(module, "go.mod"))
	}
	for _, path := range from.inputs {
		if slices.ContainsFunc(ownFolders(s.Provider), func(folder string) bool { return files.IsWithin(path, folder) }) {
			now.Inputs = append(now.Inputs, path)
		}
	}
	now.Digest = digest.Files(now.Inputs, time.Time{})
	if now.Spec == was.Spec && now.Digest == was.Digest {
		return false, nil
	}

	text, _ := json.Marshal(now) // Its fields always encode.
	sent.SetLabel(suppliedMark, "true")
	sent.SetAnnotation(suppliedMark, string(text))
	if err := SendUnrecorded(ctx, s.Client, sent); err != nil {
		return false, err
	}
	live, err = s.Client.Metadata(ctx, sent.Ref())
	if s.origins != nil && live != nil {
		now.object = manifest.Instance{Ref: sent.Ref(), UID: live.UID}
		s.origins[sent.GetName()] = now
	}
	return now.Spec != was.Spec, err
}

// Supplied returns the objects that the provider is known to have been supplied with.
func (s *CRDSupplier) Supplied() (objects []manifest.Instance) {
	for _, each := range s.origins {
		objects = append(objects, each.object)
	}
	return objects
}

// approvalAnnotation is what the API server wants of a CRD in one of Kubernetes' own groups.
const approvalAnnotation = "api-approved.kubernetes.io"

// toSend returns the part of a CRD or a role that is supplied.
func toSend(o *manifest.Object) *manifest.Object {
	sent := o.Ref().Empty()
	if !o.Ref().IsCRD() {
		sent.SetLabels(o.GetLabels())
		sent.Set(o.Object["rules"], "rules")
		return sent
	}

	// No webhook stands behind a CRD, and the labels of its own installer would make others take it for theirs.
	sent.Set(o.Object["spec"], "spec")
	sent.Remove("spec", "conversion")
	if approval := o.GetAnnotations()[approvalAnnotation]; approval != "" || strings.HasSuffix(o.GetName(), ".k8s.io") {
		sent.SetAnnotation(approvalAnnotation, cmp.Or(approval, "unapproved, supplied for development"))
	}
	for key, value := range o.GetLabels() {
		if strings.HasPrefix(key, manifest.ClusterGroup+"/v") {
			sent.SetLabel(key, value)
		}
	}
	return sent
}

// originOf returns the origin of a CRD, if it was supplied and nobody else has written to it since.
func originOf(live *metav1.ObjectMeta) (found origin, isSupplied bool) {
	isForeign := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != kube.FieldManager && entry.Subresource == ""
	}
	if live == nil || slices.ContainsFunc(live.ManagedFields, isForeign) {
		return found, false
	}
	return found, json.Unmarshal([]byte(live.Annotations[suppliedMark]), &found) == nil
}

// Refresh supplies again those CRDs whose files have changed, as after `make manifests`. It asks the cluster only the
// first time, and when there is such a change.
func (s *CRDSupplier) Refresh(ctx context.Context) error {
	if s.origins == nil {
		supplied, err := kube.List[metav1.PartialObjectMetadata](ctx, s.Client, manifest.CRDRef(""), suppliedMark)
		if err != nil {
			return err
		}
		roles, _ := kube.List[metav1.PartialObjectMetadata](ctx, s.Client, clusterRoles, suppliedMark) // It has just answered.
		s.origins = map[string]origin{}
		for _, each := range append(supplied, roles...) {
			if was, isSupplied := originOf(&each.ObjectMeta); isSupplied && was.Provider == s.Provider.Name {
				was.object = manifest.Instance{Ref: manifest.Ref{APIVersion: each.APIVersion, Kind: each.Kind, Name: each.Name}, UID: each.UID}
				s.origins[each.Name] = was
			}
		}
	}

	// A change is tried once, whatever comes of it.
	stale := map[NeededCRD]bool{}
	for name, was := range s.origins {
		if now := digest.Files(was.Inputs, time.Time{}); now != was.Digest {
			stale[was.Need], was.Digest = true, now
			s.origins[name] = was
		}
	}
	for need := range stale {
		if _, err := s.supply(ctx, need); err != nil {
			return errors.Wrap(err, "the supplied CRDs stay as they were")
		}
	}
	return nil
}
