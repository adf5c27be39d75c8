package deploy

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// neighbours knows what else, besides one record, ships or has created an object. It reads the other records and the
// plan only when it is first asked, since most applies give nothing up.
type neighbours struct {
	client *kube.Client
	dir    workdir.Dir
	own    *Record
	// leaving are records that are being deleted together.
	leaving []Record

	records []Record
	// enabled is nil until it has been read.
	enabled []*enabled
}

// enabled is a provider, an addon or cert-manager.
type enabled struct {
	// name is that of its record.
	name      string
	manifests plan.Manifests
	// objects are those in its files, and withCRDs says whether the CRDs, which are slow to read, are among them.
	objects  []*manifest.Object
	withCRDs bool
}

func (n *neighbours) load(ctx context.Context) (err error) {
	if n.enabled != nil {
		return nil
	}
	n.records, err = ReadRecords(ctx, n.client)
	if err != nil {
		return err
	}
	current, err := plan.Read(n.dir.Plan())
	if errors.Is(err, fs.ErrNotExist) {
		current = &plan.Plan{}
	} else if err != nil {
		return err
	}
	n.enabled = []*enabled{{name: CertManagerRecord}}
	for _, provider := range current.Providers {
		n.enabled = append(n.enabled, &enabled{name: ProviderRecord(provider.Name), manifests: provider.Manifests})
	}
	for _, addon := range current.Addons {
		addon.Namespace = n.client.Namespace()
		n.enabled = append(n.enabled, &enabled{name: AddonRecord(addon.Name), manifests: addon.Manifests})
	}
	return nil
}

// owner returns the name of a set's provider or addon.
func (r *Record) owner() string { return strings.TrimSuffix(r.Name, lateSuffix) }

// wants reports whether the record lists an object, and has not dropped it.
func (r *Record) wants(ref manifest.Ref) bool {
	entry := r.entry(ref)
	return entry != nil && !entry.Dropped
}

// ships reports whether an object is among some manifests, whose objects may leave their namespace to a default.
func ships(objects []*manifest.Object, namespace string, ref manifest.Ref) bool {
	return manifest.Any(objects, func(shipped manifest.Ref) bool {
		isInNamespace := ref.Namespace == "" || ref.Namespace == cmp.Or(shipped.Namespace, namespace, "default")
		return shipped.Name == ref.Name && shipped.Is(ref.Group(), ref.Kind) && isInNamespace
	})
}

// ships goes by the files. Without any, as for a provider that could not be prepared, it goes by the last apply.
func (e *enabled) ships(ref manifest.Ref, records []Record) (bool, error) {
	if len(e.manifests.Files) == 0 {
		return slices.ContainsFunc(records, func(r Record) bool { return r.owner() == e.name && r.wants(ref) }), nil
	}
	var err error
	if ref.IsCRD() && !e.withCRDs {
		e.objects, err = manifest.ReadFiles(e.manifests.Files...)
		e.withCRDs = true
	} else if e.objects == nil {
		e.objects, err = manifest.ReadFilesWithoutCRDs(e.manifests.Files...)
	}
	return ships(e.objects, e.manifests.Namespace, ref), err
}

func (n *neighbours) isDown(owner string) bool {
	return slices.ContainsFunc(n.records, func(r Record) bool { return r.Name == owner && r.Down })
}

// userOf names something else that still ships an object, or returns "".
func (n *neighbours) userOf(ctx context.Context, ref manifest.Ref, live *metav1.ObjectMeta) (string, error) {
	if err := n.load(ctx); err != nil {
		return "", err
	}
	for _, other := range n.enabled {
		// While all is being taken down, what is down already needs nothing.
		isDown := n.own.Down && n.isDown(other.name)
		if other.name == n.own.owner() || isDown {
			continue
		}
		if shipped, err := other.ships(ref, n.records); shipped || err != nil {
			return other.name, err
		}
	}
	for _, other := range n.records {
		isLeaving := slices.ContainsFunc(n.leaving, func(r Record) bool { return r.Name == other.Name })
		if isLeaving || other.owner() == n.own.owner() || !other.wants(ref) {
			continue
		}
		if inUse, err := n.isInUse(ctx, other, live); inUse || err != nil {
			return other.describe(), err
		}
	}
	return "", nil
}

// isInUse reports whether a record that lists an object stands for something that is still deployed.
func (n *neighbours) isInUse(ctx context.Context, record Record, live *metav1.ObjectMeta) (bool, error) {
	if record.Origin == nil {
		elsewhere := record.isFromElsewhere(n.dir)
		// For what is enabled here the files have answered, and they are newer than the record.
		isEnabled := slices.ContainsFunc(n.enabled, func(e *enabled) bool { return e.name == record.owner() })
		wasLastApplied := !isEnabled && LastAppliedBy(record.Name, live)
		isInUse := elsewhere || wasLastApplied
		return !n.isDown(record.owner()) && isInUse, nil
	}
	i := slices.IndexFunc(record.Objects, func(entry Applied) bool { return entry.IsCluster() })
	if i < 0 {
		return true, nil
	}
	entry := record.Objects[i]
	cluster, err := n.client.Metadata(ctx, entry.Ref)
	if cluster == nil {
		return entry.Claim != "", err
	}
	// A Cluster that another template has since made under that name has a record of its own.
	same, _ := entry.recognize(cluster)
	return same || !CreatedByAny(n.records, entry.Ref, cluster), nil
}

// created reports whether an object was created by another owner of the same kind. What providers and addons create
// passes between them, as in a rename, and what templates create passes between their clusters.
func (n *neighbours) created(ref manifest.Ref, live *metav1.ObjectMeta) bool {
	isOtherKind := func(r Record) bool { return (r.Origin == nil) != (n.own.Origin == nil) }
	return CreatedByAny(slices.DeleteFunc(slices.Clone(n.records), isOtherKind), ref, live)
}

// describe names a record's owner in a message.
func (r *Record) describe() string {
	switch {
	case r.Origin == nil:
		return r.owner()
	case r.Origin.ClusterClass:
		return "a ClusterClass in " + r.Origin.Namespace
	}
	return "the cluster " + r.Origin.Namespace + "/" + r.Origin.Cluster
}
